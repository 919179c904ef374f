//! Reads a function and its attributes into the model.

use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, FnArg, Ident, Item, Lit, LitStr, Meta, Pat, PatType, Token, Type};

use crate::mistakes::Mistakes;
use crate::model::{Argument, Form, Handler, Kind, Known, Parameter, Setting, Settings};

/// Also takes doc comments and `#[arg]` off the parameters, where Rust does not allow them.
pub(crate) fn handler(
    kind: Kind,
    options: TokenStream,
    item: &mut Item,
    mistakes: &mut Mistakes,
) -> Option<Handler> {
    let Item::Fn(function) = item else {
        let message = format!("`#[mcp_{kind}]` goes on a function; move it to one");
        return mistakes.keep(Err(syn::Error::new(
            proc_macro2::Span::call_site(),
            message,
        )));
    };
    let options = settings([options], &kind.options(), mistakes);
    let mut parameters = Vec::new();
    for input in &mut function.sig.inputs {
        match input {
            FnArg::Typed(typed) => parameters.push(parameter(kind, typed, mistakes)),
            FnArg::Receiver(receiver) => {
                let remedy = "write a free function that takes `state: &YourType`";
                mistakes.add(receiver, format!("a {kind} cannot take `self`; {remedy}"));
            }
        }
    }
    let ident = &function.sig.ident;
    let own_name = || LitStr::new(&ident.unraw().to_string(), ident.span());
    Some(Handler {
        kind,
        name: options.text("name").cloned().unwrap_or_else(own_name),
        docs: docs(&function.attrs),
        options,
        signature: function.sig.clone(),
        parameters,
    })
}

fn parameter(kind: Kind, typed: &mut PatType, mistakes: &mut Mistakes) -> Parameter {
    let docs = docs(&typed.attrs);
    let rules: Vec<_> = typed
        .attrs
        .extract_if(.., |attr| attr.path().is_ident("arg"))
        .collect();
    typed.attrs.retain(|attr| !attr.path().is_ident("doc"));

    if let Type::Reference(reference) = ungroup(&typed.ty) {
        if let Some(rule) = rules.first() {
            let message = "a borrowed parameter comes from the server, so `#[arg]` does not apply; \
                           remove it, or take an owned type";
            mistakes.add(rule, message);
        }
        return Parameter::FromServer(reference.clone());
    }
    let options = attribute_settings(&rules, &kind.argument_options(), mistakes);
    let name = options.text("name").cloned().or_else(|| match &*typed.pat {
        Pat::Ident(binding) => {
            // A leading underscore speaks to the compiler, not to the client.
            let name = binding.ident.unraw().to_string();
            Some(LitStr::new(
                name.strip_prefix('_').unwrap_or(&name),
                binding.ident.span(),
            ))
        }
        _ => None,
    });
    let (pattern, ty) = ((*typed.pat).clone(), (*typed.ty).clone());
    Parameter::FromClient(Box::new(Argument {
        name,
        pattern,
        ty,
        docs,
        options,
    }))
}

/// A type that came through `macro_rules!` arrives in an invisible group.
pub(crate) fn ungroup(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungroup(&group.elem),
        Type::Paren(paren) => ungroup(&paren.elem),
        _ => ty,
    }
}

fn docs(attributes: &[Attribute]) -> Vec<Expr> {
    let line = |attribute: &Attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => Some(doc.value.clone()),
        _ => None,
    };
    attributes.iter().filter_map(line).collect()
}

impl Parse for Setting {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let expected = "expected an option; write `key` or `key = value`";
        let key =
            Ident::parse_any(input).map_err(|error| syn::Error::new(error.span(), expected))?;
        let mut value = None;
        if !input.is_empty() && !input.peek(Token![,]) {
            let expected = format!("expected `=` or `,` after `{key}`; write `{key} = value`");
            input
                .parse::<Token![=]>()
                .map_err(|error| syn::Error::new(error.span(), expected))?;
            value = Some(input.parse()?);
        }
        while let Some(Expr::Group(group)) = value {
            value = Some(*group.expr);
        }
        Ok(Self { key, value })
    }
}

pub(crate) fn attribute_settings<'a>(
    attributes: impl IntoIterator<Item = &'a Attribute>,
    known: &Known,
    mistakes: &mut Mistakes,
) -> Settings {
    let list = |attribute: &Attribute| {
        attribute
            .meta
            .require_list()
            .map(|list| list.tokens.clone())
    };
    let lists: Vec<_> = attributes
        .into_iter()
        .filter_map(|a| mistakes.keep(list(a)))
        .collect();
    settings(lists, known, mistakes)
}

fn settings(
    lists: impl IntoIterator<Item = TokenStream>,
    known: &Known,
    mistakes: &mut Mistakes,
) -> Settings {
    let mut settings = Settings::default();
    for list in lists {
        let parsed = Punctuated::<Setting, Token![,]>::parse_terminated.parse2(list);
        for setting in mistakes.keep(parsed).into_iter().flatten() {
            let key = setting.key.to_string();
            match known.iter().find(|(name, _)| *name == key) {
                None => mistakes.add(&setting.key, unknown(&key, known)),
                Some(_) if settings.get(&key).is_some() => {
                    mistakes.add(&setting.key, format!("`{key}` is given twice; keep one"));
                }
                Some((_, form)) => {
                    check_form(&setting, *form, mistakes);
                    settings.0.push(setting);
                }
            }
        }
    }
    settings
}

fn unknown(key: &str, known: &Known) -> String {
    let names = known.iter().map(|(name, _)| *name);
    match names
        .clone()
        .min_by_key(|name| strsim::levenshtein(name, key))
    {
        Some(nearest) if strsim::levenshtein(nearest, key) <= 2 => {
            format!("unknown option `{key}`; did you mean `{nearest}`?")
        }
        _ => format!(
            "unknown option `{key}`; use one of: {}",
            names.collect::<Vec<_>>().join(", ")
        ),
    }
}

fn check_form(setting: &Setting, form: Form, mistakes: &mut Mistakes) {
    let key = &setting.key;
    match (form, &setting.value) {
        (Form::Flag, Some(value)) => {
            mistakes.add(value, format!("`{key}` takes no value; write just `{key}`"));
        }
        (Form::Switch, Some(value)) if !matches!(setting.literal(), Some(Lit::Bool(_))) => {
            mistakes.add(
                value,
                format!("`{key}` is a switch; write `{key}` or `{key} = false`"),
            );
        }
        (Form::Text, Some(value)) if setting.text().is_none() => {
            mistakes.add(
                value,
                format!("`{key}` takes a string literal; write `{key} = \"…\"`"),
            );
        }
        (Form::Text | Form::Expression, None) => {
            mistakes.add(key, format!("`{key}` needs a value; write `{key} = …`"));
        }
        _ => {}
    }
}
