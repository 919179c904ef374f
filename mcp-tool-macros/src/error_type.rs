//! `#[derive(ErrorType)]`.

use heck::ToSnakeCase;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Data, DeriveInput, Fields, Ident};

use crate::mistakes::Mistakes;
use crate::model::{Form, Known, Settings};
use crate::parse::attribute_settings;

const CASE_OPTIONS: [(&str, Form); 2] = [("label", Form::Text), ("transparent", Form::Flag)];
const MESSAGE_OPTION: (&str, Form) = ("telemetry_message", Form::Expression);

/// The match arms for one variant, or for a struct.
struct Arms {
    label: TokenStream,
    message: TokenStream,
}

pub(crate) fn derive(input: &DeriveInput) -> TokenStream {
    let mut mistakes = Mistakes::default();
    let mut known = vec![MESSAGE_OPTION];
    if matches!(input.data, Data::Struct(_)) {
        known.extend(CASE_OPTIONS);
    }
    let options = settings(&input.attrs, &known, &mut mistakes);
    let mut cases = Vec::new();
    match &input.data {
        Data::Struct(data) => {
            cases.push(arms(
                &quote!(Self),
                &input.ident,
                &data.fields,
                &options,
                &mut mistakes,
            ));
        }
        Data::Enum(data) => {
            for variant in &data.variants {
                let options = settings(&variant.attrs, &CASE_OPTIONS.into(), &mut mistakes);
                let name = &variant.ident;
                cases.push(arms(
                    &quote!(Self::#name),
                    name,
                    &variant.fields,
                    &options,
                    &mut mistakes,
                ));
            }
        }
        Data::Union(data) => {
            mistakes.add(
                data.union_token,
                "a union has no variant to name; use an enum",
            );
        }
    }

    let labels = cases.iter().map(|arms| &arms.label);
    let messages = cases.iter().map(|arms| &arms.message);
    let message = match options
        .get("telemetry_message")
        .and_then(|option| option.value.as_ref())
    {
        Some(function) => quote!((#function)(self)),
        None => quote!(match *self { #(#messages)* }),
    };
    let (name, errors) = (&input.ident, mistakes.into_compile_errors());
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    quote! {
        #errors
        impl #parameters ::mcp_runtime::ErrorType for #name #arguments #bounds {
            fn error_type(&self) -> &'static str {
                match *self { #(#labels)* }
            }

            fn telemetry_message(&self) -> ::core::option::Option<::std::string::String> {
                #message
            }
        }
    }
}

fn settings(attributes: &[Attribute], known: &Known, mistakes: &mut Mistakes) -> Settings {
    let ours = attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("error_type"));
    attribute_settings(ours, known, mistakes)
}

fn arms(
    path: &TokenStream,
    name: &Ident,
    fields: &Fields,
    options: &Settings,
    mistakes: &mut Mistakes,
) -> Arms {
    if let Some(transparent) = options.get("transparent") {
        match (
            fields.iter().zip(fields.members()).next(),
            options.get("label"),
        ) {
            (_, Some(label)) => {
                mistakes.add(
                    &label.key,
                    "`transparent` takes its field's label; keep one of the two",
                );
            }
            (Some((field, member)), None) if fields.len() == 1 => {
                let ty = &field.ty;
                let inner = quote_spanned!(ty.span()=> <#ty as ::mcp_runtime::ErrorType>);
                let pattern = quote!(#path { #member: ref inner });
                return Arms {
                    label: quote!(#pattern => #inner::error_type(inner),),
                    message: quote!(#pattern => #inner::telemetry_message(inner),),
                };
            }
            _ => {
                let message = "`transparent` needs exactly one field; use `label = \"…\"` instead";
                mistakes.add(&transparent.key, message);
            }
        }
    }
    let own_label = || name.unraw().to_string().to_snake_case();
    let label = options
        .text("label")
        .map_or_else(own_label, |label| label.value());
    Arms {
        label: quote!(#path { .. } => #label,),
        message: quote!(#path { .. } => ::core::option::Option::None,),
    }
}
