//! The attributes of `mortise-sdk`, which documents them.
//!
//! Each attribute leaves its function callable as written, and adds a type of the same name for `plugin!` to list.

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::quote;
use syn::{
    Error, Expr, FnArg, ItemFn, Meta, Pat, ReturnType, Token, Type, ext::IdentExt, parse::Parser,
    punctuated::Punctuated,
};

#[proc_macro_attribute]
pub fn tool(options: TokenStream, function: TokenStream) -> TokenStream {
    expand(quote!(Tool), options, function).unwrap_or_else(Error::into_compile_error).into()
}

#[proc_macro_attribute]
pub fn prompt(options: TokenStream, function: TokenStream) -> TokenStream {
    expand(quote!(Prompt), options, function).unwrap_or_else(Error::into_compile_error).into()
}

#[proc_macro_attribute]
pub fn resource(options: TokenStream, function: TokenStream) -> TokenStream {
    expand(quote!(Resource), options, function).unwrap_or_else(Error::into_compile_error).into()
}

fn expand(kind: Tokens, options: TokenStream, function: TokenStream) -> syn::Result<Tokens> {
    let mut function: ItemFn = syn::parse(function)?;
    if function.sig.asyncness.is_some() || !function.sig.generics.params.is_empty() {
        return Err(Error::new_spanned(&function.sig, "write a plain function: not async, and not generic"));
    }
    let options = builder_calls(options)?;
    let (names, fields) = take_arguments(&mut function)?;
    let (ident, visibility) = (&function.sig.ident, &function.vis);
    let name = ident.unraw().to_string();
    let description = doc_text(&function);
    let mut call = quote!(#ident(#(arguments.#names),*));
    if !returns_result(&function.sig.output) {
        call = quote!(Ok(#call));
    }
    Ok(quote! {
        #function

        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #visibility struct #ident {}

        const _: () = {
            #[derive(::mortise_sdk::serde::Deserialize, ::mortise_sdk::schemars::JsonSchema)]
            #[serde(crate = "::mortise_sdk::serde", deny_unknown_fields)]
            #[schemars(crate = "::mortise_sdk::schemars")]
            struct MortiseArguments { #(#fields),* }

            #[allow(unused_variables, clippy::unit_arg)]
            fn mortise_run(arguments: MortiseArguments) -> ::mortise_sdk::Result<impl ::mortise_sdk::Output> {
                #call
            }

            impl ::mortise_sdk::Offer<::mortise_sdk::#kind> for #ident {
                const NAME: &'static str = #name;

                fn describe() -> ::mortise_sdk::#kind {
                    ::mortise_sdk::#kind::of(#name, #description, mortise_run) #(#options)*
                }

                fn run(arguments: &str) -> ::mortise_sdk::Result<::mortise_sdk::Reply> {
                    ::mortise_sdk::run_with(mortise_run, arguments)
                }
            }
        };
    })
}

/// Turns an attribute's options into builder calls: `title = "x"` becomes `.title("x")`, and `read_only` becomes
/// `.read_only()`.
fn builder_calls(options: TokenStream) -> syn::Result<Vec<Tokens>> {
    let options = Punctuated::<Meta, Token![,]>::parse_terminated.parse(options)?;
    options
        .into_iter()
        .map(|option| match option {
            Meta::Path(flag) => Ok(quote!(.#flag())),
            Meta::NameValue(syn::MetaNameValue { path, value, .. }) => Ok(quote!(.#path(#value))),
            Meta::List(list) => Err(Error::new_spanned(list, "write `option` or `option = value`")),
        })
        .collect()
}

/// Turns parameters into struct fields. Their attributes move along, since Rust allows no doc comment on a parameter.
fn take_arguments(function: &mut ItemFn) -> syn::Result<(Vec<syn::Ident>, Vec<Tokens>)> {
    let field = |input: &mut FnArg| {
        let FnArg::Typed(parameter) = input else {
            return Err(Error::new_spanned(input, "write a free function, with no `self`"));
        };
        let Pat::Ident(pattern) = &*parameter.pat else {
            return Err(Error::new_spanned(&parameter.pat, "give this parameter a plain name"));
        };
        if let Type::Reference(borrowed) = &*parameter.ty {
            return Err(Error::new_spanned(borrowed, "use an owned type, such as `String` for `&str`"));
        }
        let (attributes, name, ty) = (std::mem::take(&mut parameter.attrs), &pattern.ident, &parameter.ty);
        Ok((name.clone(), quote!(#(#attributes)* #name: #ty)))
    };
    function.sig.inputs.iter_mut().map(field).collect()
}

fn doc_text(function: &ItemFn) -> String {
    let lines = function.attrs.iter().filter(|attribute| attribute.path().is_ident("doc")).filter_map(|attribute| {
        let Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(line), .. }) = &attribute.meta.require_name_value().ok()?.value
        else {
            return None;
        };
        let line = line.value();
        Some(line.strip_prefix(' ').unwrap_or(&line).to_owned())
    });
    lines.collect::<Vec<_>>().join("\n").trim().to_owned()
}

fn returns_result(output: &ReturnType) -> bool {
    let ReturnType::Type(_, ty) = output else { return false };
    matches!(&**ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|segment| segment.ident == "Result"))
}
