//! Documents that are parsed once, however many renders print or read them.
//!
//! Most of a large chart's YAML, its CRDs above all, is the same with any values and in the next
//! version, and parsing it costs more than rendering it.

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError, Weak};

use foldhash::HashMap;
use go_template::{Data, Str};

use super::{Error, Head, manifest_head, parse};

/// Each document that is in use, by the hash of its text.
static IN_USE: LazyLock<Mutex<HashMap<u64, Weak<Document>>>> = LazyLock::new(Mutex::default);

/// One YAML document of a render.
#[derive(Debug, Default)]
pub struct Document {
    text: Str,
    head: OnceLock<Result<Head, Error>>,
    data: OnceLock<Result<Data, Error>>,
}

impl Document {
    /// The document with this text, shared with all who hold it now.
    pub(crate) fn of(text: Str) -> Arc<Self> {
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        if in_use.len() == in_use.capacity() {
            in_use.retain(|_, document| document.strong_count() > 0);
            let live = in_use.len();
            in_use.reserve(live);
        }
        let hash = in_use.hasher().hash_one(&text);
        let slot = in_use.entry(hash).or_default();
        let known = slot.upgrade().filter(|known| known.text == text);
        known.unwrap_or_else(|| {
            let document = Arc::new(Self {
                text,
                ..Self::default()
            });
            *slot = Arc::downgrade(&document);
            document
        })
    }

    /// Its text.
    pub fn text(&self) -> &Str {
        &self.text
    }

    /// What [`manifest_head`] gives for it.
    pub fn head(&self) -> Result<&Head, &Error> {
        self.head.get_or_init(|| manifest_head(&self.text)).as_ref()
    }

    /// What [`parse`] gives for it.
    pub fn data(&self) -> Result<&Data, &Error> {
        self.data.get_or_init(|| parse(&self.text)).as_ref()
    }
}

impl PartialEq for Document {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Document {}

/// Holds the documents of a chart's last whole render. Keeping no others bounds its size.
#[derive(Debug, Default)]
pub(crate) struct DocumentCache(Mutex<Vec<Arc<Document>>>);

impl DocumentCache {
    pub(crate) fn replace(&self, documents: Vec<Arc<Document>>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = documents;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_renders_documents_are_shared() {
        let cache = DocumentCache::default();
        let render = |texts: [&str; 2]| {
            let found = texts.map(|text| Document::of(text.into()));
            cache.replace(found.to_vec());
            found.map(|document| Arc::downgrade(&document))
        };
        let [fixed, first] = render(["fixed: 1", "varying: 1"]);
        let [again, second] = render(["fixed: 1", "varying: 2"]);
        assert!(fixed.ptr_eq(&again) && second.upgrade().is_some());
        assert!(first.upgrade().is_none(), "the cache let go of it");
    }
}
