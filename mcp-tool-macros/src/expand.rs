//! Writes the registration that stands beside the function.
//!
//! Each trait bound is stated on the author's own tokens, so the compiler's error lands there.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Ident, LitInt, ReturnType};

use crate::model::{Argument, Handler, KEYWORDS, Kind, Parameter, Setting};
use crate::validate;

pub(crate) fn handler(handler: &Handler) -> TokenStream {
    let uniqueness = uniqueness(handler);
    let borrows = handler
        .borrows()
        .map(|reference| borrowed(&reference.elem, "state_type"));
    let build = build(handler);
    quote! {
        const _: () = {
            #uniqueness
            ::mcp_runtime::__private::inventory::submit! {
                ::mcp_runtime::__private::Registration {
                    module: ::core::module_path!(),
                    borrows: &[#(#borrows),*],
                    build: || { #build },
                }
            }
        };
    }
}

/// A variable that the author's names cannot shadow or be shadowed by.
fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

fn borrowed(ty: &syn::Type, function: &str) -> TokenStream {
    let function = Ident::new(function, ty.span());
    quote_spanned!(ty.span()=> <#ty as ::mcp_runtime::__private::Borrowed>::#function)
}

/// Exported macros share one namespace in a crate, so a second one of this name is an error that
/// shows both functions. The borrowed types are part of the name, which lets two servers each have
/// a `status`. That goes by spelling, so the runtime checks again, by type, at start-up.
fn uniqueness(handler: &Handler) -> TokenStream {
    let key = handler.options.text("uri").unwrap_or(&handler.name);
    let mut name = format!("rename_one_of_the_{}s_called_{}", handler.kind, key.value());
    for reference in handler.borrows() {
        let spelling = reference
            .elem
            .to_token_stream()
            .to_string()
            .replace(' ', "");
        if spelling.rsplit(':').next() != Some("Context") {
            name += &format!("_with_{spelling}");
        }
    }
    let escape = |c: char| match c {
        _ if c.is_ascii_alphanumeric() || c == '_' => c.to_string(),
        _ => format!("_{:x}_", u32::from(c)),
    };
    let name = Ident::new(&name.chars().map(escape).collect::<String>(), key.span());
    let definition = quote_spanned!(key.span()=> macro_rules! #name { () => {} });
    quote! {
        #[doc(hidden)]
        #[macro_export]
        #[allow(non_local_definitions)]
        #definition
    }
}

fn build(handler: &Handler) -> TokenStream {
    let Handler {
        kind,
        name,
        options,
        ..
    } = handler;
    let (signature, cx, arguments) = (local("signature"), local("cx"), local("arguments"));

    let (mut declare, mut read_named, mut read_flattened, mut pass) =
        (vec![], vec![], vec![], vec![]);
    for (position, parameter) in handler.parameters.iter().enumerate() {
        let variable = local(&format!("parameter{position}"));
        match parameter {
            Parameter::FromServer(reference) => {
                let lend = borrowed(&reference.elem, "lend");
                pass.push(quote!(#lend(&#cx)));
            }
            Parameter::FromClient(argument) => {
                let reader = reader(argument, &signature);
                declare.push(quote!(let #variable = #reader;));
                let reads = if argument.is_flattened() {
                    &mut read_flattened
                } else {
                    &mut read_named
                };
                reads.push(quote!(let #variable = #variable.read(#arguments)?;));
                pass.push(quote!(#variable));
            }
        }
    }
    let run = run(handler, &pass);

    let description = match options.get("description") {
        Some(option) => option.value.to_token_stream(),
        None => description(&handler.docs),
    };
    let span_name = format!("{kind}.{}", name.value());
    let parts = quote! {
        ::mcp_runtime::__private::Parts::new(
            #name,
            #description,
            ::core::option::Option::Some(|| ::mcp_runtime::__handler_span!(#span_name)),
            #signature,
            move |#cx, #arguments| {
                #(#read_named)*
                #(#read_flattened)*
                ::core::result::Result::Ok(#run)
            },
        )
    };
    let (variant, more) = match kind {
        Kind::Tool => {
            let output_schema = output(handler, "output_schema");
            (quote!(Tool), quote!(#output_schema()))
        }
        Kind::Prompt => (quote!(Prompt), quote!()),
        Kind::Resource => (quote!(Resource), options.text("uri").to_token_stream()),
    };
    let setters = options.0.iter().filter_map(setter);
    quote! {
        let mut #signature = ::mcp_runtime::__private::Signature::default();
        #(#declare)*
        ::mcp_runtime::__private::Handler::#variant(
            ::mcp_runtime::#variant::from_parts(#parts, #more) #(#setters)*
        )
    }
}

/// Options are named after the setters of the macro-free API.
fn setter(setting: &Setting) -> Option<TokenStream> {
    let key = &setting.key;
    let value = match key.to_string().as_str() {
        "name" | "description" | "uri" => return None,
        "timeout" | "ttl" => {
            let duration = validate::duration(setting.text()?).ok()?;
            let (seconds, nanoseconds) = (duration.as_secs(), duration.subsec_nanos());
            quote!(::core::time::Duration::new(#seconds, #nanoseconds))
        }
        _ => setting
            .value
            .as_ref()
            .map_or(quote!(true), Expr::to_token_stream),
    };
    Some(quote!(.#key(#value)))
}

fn description(docs: &[Expr]) -> TokenStream {
    quote!(::mcp_runtime::__private::description(&[#(#docs),*]))
}

/// A function of the trait that the return type must implement.
fn output(handler: &Handler, function: &str) -> TokenStream {
    let ty = match &handler.signature.output {
        ReturnType::Type(_, ty) => ty.to_token_stream(),
        ReturnType::Default => quote!(()),
    };
    let name = match handler.kind {
        Kind::Tool => "ToolOutput",
        Kind::Prompt => "PromptOutput",
        Kind::Resource => "ResourceOutput",
    };
    let (name, function) = (Ident::new(name, ty.span()), Ident::new(function, ty.span()));
    quote_spanned!(ty.span()=> <#ty as ::mcp_runtime::#name>::#function)
}

fn run(handler: &Handler, pass: &[TokenStream]) -> TokenStream {
    let function = &handler.signature.ident;
    let into_output = output(handler, "into_output");
    if handler.signature.asyncness.is_some() {
        let call = quote!(#into_output(#function(#(#pass),*).await));
        quote_spanned! {function.span()=>
            ::mcp_runtime::__private::drop_non_send_values_before_await(async move { #call })
        }
    } else {
        let cx = local("cx");
        quote! {
            ::mcp_runtime::__private::blocking(#cx, move |#cx| #into_output(#function(#(#pass),*)))
        }
    }
}

fn reader(argument: &Argument, signature: &Ident) -> TokenStream {
    let Argument {
        name,
        ty,
        docs,
        options,
        ..
    } = argument;
    if argument.is_flattened() {
        return quote!(#signature.flattened::<#ty>());
    }
    let mut rules = quote!(::mcp_runtime::__private::Rules::<#ty>::default());
    if !docs.is_empty() {
        let description = description(docs);
        rules.extend(quote!(.keyword("description", #description)));
    }
    for (option, keyword) in KEYWORDS {
        let Some(Setting { key, value }) = options.get(option) else {
            continue;
        };
        let (method, value) = match option {
            "pattern" | "header" => ("keyword", value.to_token_stream()),
            "min" | "max" => ("bound", widened(value.to_token_stream())),
            _ => ("length", value.to_token_stream()),
        };
        let method = format_ident!("{method}", span = key.span());
        rules.extend(quote!(.#method(#keyword, #value)));
    }
    if let Some(setting) = options.get("default") {
        let span = setting.key.span();
        let default = match (&setting.value, setting.text()) {
            (_, Some(text)) => quote_spanned!(text.span()=> || ::core::convert::From::from(#text)),
            (Some(value), _) => quote_spanned!(span=> || #value),
            (None, _) => quote_spanned!(span=> ::core::default::Default::default),
        };
        rules.extend(quote_spanned!(span=> .or_else(#default)));
    }
    if let Some(Setting { key, value }) = options.get("complete") {
        rules.extend(quote!(.#key(#value)));
    }
    quote!(#signature.named::<#ty>(#name, #rules))
}

/// Gives a bare integer a wide type. With none it is an `i32`, whatever the argument's type is.
fn widened(bound: TokenStream) -> TokenStream {
    match syn::parse2::<LitInt>(bound.clone()) {
        Ok(integer) if integer.suffix().is_empty() => {
            let digits = integer.base10_digits();
            let ty = if digits.starts_with('-') {
                "i64"
            } else {
                "u64"
            };
            LitInt::new(&format!("{digits}{ty}"), integer.span()).into_token_stream()
        }
        _ => bound,
    }
}
