//! Turns YAML into tokens, on several threads where it is laid out as Helm writes an index.
//!
//! The text is cut into pieces before lines that start with `  - `. Such a line is an entry only if
//! the parser is then in a list, in a map, in the top map. So each piece is parsed between lines
//! that open and close those three, and counts only if the closing lines are read as such. From the
//! first piece that does not count, one parser reads the rest. The tokens are the same either way.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use helm_render::yaml::{self, Event, Parser};
use tokio::runtime::Handle;

use super::ReadError;

pub(super) const PIECE_BYTES: usize = 64 << 10;
/// To hold a long entry, a piece may have this many times the usual size.
const MAX_GROWTH: usize = 3;
/// More would outrun the one thread that reads their tokens.
const MAX_THREADS: usize = 4;
/// Keeps a piece within what the meter reserves for its text. A real one has a fifth as many.
const MAX_TOKENS: usize = PIECE_BYTES / 4;

const BOUNDARY: &[u8] = b"\n  - ";
const OPENING: &[u8] = b"a:\n  b:\n";
const OPENING_LINES: usize = 2;
/// The document's start, and three collections with two keys.
const OPENING_EVENTS: usize = 6;
const CLOSING: &[u8] = b"  - c\n  d: e\nf: g\n";
const CLOSING_TOKENS: [Token; 9] = {
    use Token::{Close, Null, Text};
    [Text, Close, Text, Text, Close, Text, Text, Close, Null]
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token {
    Map,
    List,
    Close,
    Text,
    /// Also the end of a document.
    Null,
    /// Names the node that follows.
    Anchor,
    Alias,
}

#[derive(Default)]
struct Batch {
    /// Each token, where its text ends, and its line as its own parser counted.
    tokens: Vec<(Token, u32, u32)>,
    text: String,
}

impl Batch {
    /// Adds the tokens of the next event. Says whether the document goes on.
    fn read(&mut self, parser: &mut Parser<'_>) -> Result<bool, yaml::Error> {
        let before = self.tokens.len();
        let event = parser.next_event()?;
        let goes_on = !matches!(event, Event::DocumentEnd | Event::End);
        let (anchor, token, text) = match event {
            Event::DocumentStart => return Ok(true),
            Event::MappingStart { anchor } => (anchor, Token::Map, ""),
            Event::SequenceStart { anchor } => (anchor, Token::List, ""),
            Event::MappingEnd | Event::SequenceEnd => (None, Token::Close, ""),
            Event::DocumentEnd | Event::End => (None, Token::Null, ""),
            Event::Alias(name) => (None, Token::Alias, name),
            Event::Scalar(scalar) => match scalar.text {
                "" | "~" | "null" | "Null" | "NULL" if scalar.plain => {
                    (scalar.anchor, Token::Null, "")
                }
                text => (scalar.anchor, Token::Text, text),
            },
        };
        if let Some(name) = anchor {
            self.push(Token::Anchor, name);
        }
        self.push(token, text);
        let line = parser.span().0.line as u32;
        for token in &mut self.tokens[before..] {
            token.2 = line;
        }
        Ok(goes_on)
    }

    fn push(&mut self, token: Token, text: &str) {
        self.text.push_str(text);
        self.tokens.push((token, self.text.len() as u32, 0));
    }

    /// The tokens of a piece, and the line after it. `None` if it does not end before an entry.
    fn of_piece(piece: &[u8], is_first: bool) -> Option<(Self, usize)> {
        // The parsers of later pieces would not know what the directive declares.
        if is_first && piece.windows(4).any(|bytes| bytes == b"%TAG") {
            return None;
        }
        let mut parser = parser(piece.chain(CLOSING), is_first).ok()?;
        let mut batch = Self {
            tokens: Vec::with_capacity(piece.len() / 12),
            text: String::with_capacity(piece.len()),
        };
        while batch.read(&mut parser).ok()? {
            if batch.tokens.len() > MAX_TOKENS {
                return None;
            }
        }
        let kept = batch.tokens.len().checked_sub(CLOSING_TOKENS.len())?;
        let closing = batch.tokens.split_off(kept);
        let is_closed = closing.iter().map(|token| token.0).eq(CLOSING_TOKENS)
            && matches!(parser.next_event(), Ok(Event::End));
        is_closed.then_some((batch, closing[0].2 as usize))
    }
}

/// A parser for text from its start, or else from an entry on.
fn parser<'r>(text: impl Read + 'r, is_first: bool) -> Result<Parser<'r>, yaml::Error> {
    if is_first {
        return Ok(Parser::new(text));
    }
    let mut parser = Parser::new(OPENING.chain(text));
    for _ in 0..OPENING_EVENTS {
        parser.next_event()?;
    }
    Ok(parser)
}

struct Piece {
    text: Arc<Vec<u8>>,
    parsed: Receiver<Option<(Batch, usize)>>,
}

pub(super) struct Tokens<'r> {
    source: Box<dyn Read + 'r>,
    piece_bytes: usize,
    /// 0 until the first piece is cut.
    threads: usize,
    pieces: VecDeque<Piece>,
    /// What has been read beyond the pieces.
    uncut: Vec<u8>,
    /// Whose threads parse the pieces. `None` once no more are cut.
    runtime: Option<Handle>,
    /// Reads what follows the last piece that counted.
    rest: Option<Parser<'r>>,
    batch: Batch,
    position: usize,
    /// What to add to a line of this batch's parser, and to one of the next parser.
    line_offset: usize,
    next_line_offset: Option<usize>,
}

impl<'r> Tokens<'r> {
    pub(super) fn new(source: impl Read + 'r, piece_bytes: usize) -> Self {
        Self {
            source: Box::new(source),
            piece_bytes,
            threads: 0,
            pieces: VecDeque::new(),
            uncut: Vec::new(),
            runtime: Handle::try_current().ok(),
            rest: None,
            batch: Batch::default(),
            position: 0,
            line_offset: 0,
            next_line_offset: None,
        }
    }

    pub(super) fn next(&mut self) -> Result<(Token, &str), ReadError> {
        while self.position == self.batch.tokens.len() {
            self.refill()?;
        }
        let start = self.latest().map_or(0, |(_, end, _)| end);
        let (token, end, _) = self.batch.tokens[self.position];
        self.position += 1;
        Ok((token, &self.batch.text[start as usize..end as usize]))
    }

    /// The line of the latest token, from 1.
    pub(super) fn line(&self) -> usize {
        self.line_offset + self.latest().map_or(0, |(_, _, line)| line as usize) + 1
    }

    fn latest(&self) -> Option<(Token, u32, u32)> {
        Some(self.batch.tokens[self.position.checked_sub(1)?])
    }

    fn refill(&mut self) -> Result<(), ReadError> {
        self.position = 0;
        self.batch.tokens.clear();
        self.batch.text.clear();
        let outcome = match &mut self.rest {
            Some(parser) => self.batch.read(parser).map(drop),
            None => {
                self.cut_pieces()?;
                self.take_piece()
            }
        };
        outcome.map_err(|error| match error {
            yaml::Error::Io(error) => ReadError::Io(error),
            yaml::Error::Syntax { line, .. } if line > 0 => ReadError::Syntax {
                line: self.line_offset + line,
            },
            limit if limit.is_limit() => ReadError::Limit(limit.to_string()),
            _ => ReadError::Syntax { line: 0 },
        })
    }

    /// Reads ahead until there is a piece for each thread, and one whose tokens are read meanwhile.
    fn cut_pieces(&mut self) -> Result<(), ReadError> {
        while let Some(runtime) = &self.runtime
            && self.pieces.len() <= self.threads
        {
            self.uncut.reserve_exact(self.piece_bytes);
            let mut source = (&mut self.source).take(self.piece_bytes as u64);
            let has_more = source.read_to_end(&mut self.uncut)? == self.piece_bytes;
            if !has_more || self.uncut.len() > MAX_GROWTH * self.piece_bytes {
                self.runtime = None;
                break;
            }
            let mut windows = self.uncut.windows(BOUNDARY.len());
            let Some(boundary) = windows.rposition(|bytes| bytes == BOUNDARY) else {
                continue;
            };
            let is_first = self.threads == 0;
            if is_first {
                let cores = std::thread::available_parallelism().map_or(1, usize::from);
                self.threads = cores.min(MAX_THREADS);
            }
            let uncut = self.uncut.split_off(boundary + 1);
            let text = Arc::new(std::mem::replace(&mut self.uncut, uncut));
            let piece = Arc::clone(&text);
            let (sender, parsed) = mpsc::sync_channel(1);
            runtime.spawn_blocking(move || sender.send(Batch::of_piece(&piece, is_first)).ok());
            self.pieces.push_back(Piece { text, parsed });
        }
        Ok(())
    }

    /// Takes the tokens of the next piece, or else starts the parser for the rest.
    fn take_piece(&mut self) -> Result<(), yaml::Error> {
        let is_first = self.next_line_offset.is_none();
        self.line_offset = self.next_line_offset.unwrap_or(0);
        let parsed = self.pieces.front().map(|next| next.parsed.recv());
        if let Some(Ok(Some((batch, next_line)))) = parsed {
            self.pieces.pop_front();
            self.batch = batch;
            self.next_line_offset = Some(self.line_offset + next_line - OPENING_LINES);
            return Ok(());
        }
        let mut read = Vec::new();
        for piece in self.pieces.drain(..) {
            read.extend_from_slice(&piece.text);
        }
        read.append(&mut self.uncut);
        let unread = std::mem::replace(&mut self.source, Box::new(io::empty()));
        self.rest = Some(parser(Cursor::new(read).chain(unread), is_first)?);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use proptest::prelude::*;
    use tokio::runtime::Runtime;

    use super::*;

    /// Each token with its text and line, then any error; and whether a piece counted.
    fn tokens(text: &str, piece_bytes: usize) -> (Vec<String>, bool) {
        static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
        let _context = RUNTIME.enter();
        let mut tokens = Tokens::new(text.as_bytes(), piece_bytes);
        let mut seen = Vec::new();
        let mut depth = 0;
        while seen.is_empty() || depth > 0 {
            let (token, text) = match tokens.next() {
                Ok((token, text)) => (token, text.to_owned()),
                // How far a parser gets before it reports an error depends on its look-ahead.
                Err(error) => return (vec![error.to_string()], false),
            };
            depth += i32::from(matches!(token, Token::Map | Token::List));
            depth -= i32::from(token == Token::Close);
            seen.push(format!("{token:?} {text:?} {}", tokens.line()));
        }
        (seen, tokens.next_line_offset.is_some())
    }

    const HEAD: &str = "apiVersion: v1\nentries:\n  app:\n  - name: app\n";

    /// In most of these, a line that looks like an entry is not one.
    const PARTS: [&str; 22] = [
        "  - name: app\n    version: 1.0.0\n",
        "  - name: app\r\n    urls:\r\n    - a.tgz\r\n",
        "  - \n",
        "  - &shared {a: [b]}\n  - *shared\n",
        "  - plain\n    goes on\n",
        "  - a: |+\n      kept\n\n",
        "  - a: \"quoted\n  - still quoted\n  - and more\"\n",
        "  - 'quoted\n  - c\n  d: e\n  - still'\n",
        "  - [a,\n  - b]\n",
        "  - a\u{85}  - b\u{2028}  - c\r  - d\n",
        "  - !e!tag a\n",
        "  other: &list\n  - a\n",
        "  ? \n  - a key\n  - too\n  : b\n  last:\n",
        "# comment\n",
        "list:\n  - a\n  - b\nentries:\n  app:\n",
        "block: |\n  - a\n  - b\nentries:\n  app:\n",
        "plain: a\n  - b\n  - c\nentries:\n  app:\n",
        "narrow:\n app:\n  - a\n  - b\n next:\n",
        "deep:\n a:\n  b:\n  - c\n  - d\n",
        "? key:\n  - a\n  - b\n: c\nentries:\n  app:\n",
        "---\nentries:\n  app:\n",
        "  - a: b: broken\n",
    ];

    #[test]
    fn an_index_as_helm_writes_it_is_read_in_pieces() {
        let text = format!("{HEAD}{}generated: now\n", PARTS[0].repeat(20));
        let (whole, was_cut) = tokens(&text, PIECE_BYTES);
        assert!(!was_cut);
        assert_eq!(tokens(&text, 100), (whole, true));
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn the_tokens_do_not_depend_on_where_the_text_is_cut(
            start in prop::sample::select(&["", "", "\u{feff}", "%TAG !e! tag:e,2000:\n---\n"]),
            parts in prop::collection::vec(prop::sample::select(&PARTS), 1..6),
        ) {
            let text = [start, HEAD, &parts.join(PARTS[0]), PARTS[0], PARTS[0]].concat();
            let (whole, _) = tokens(&text, PIECE_BYTES);
            for piece_bytes in (40..text.len()).step_by(3) {
                assert_eq!(tokens(&text, piece_bytes).0, whole, "{piece_bytes} of {text:?}");
            }
        }
    }
}
