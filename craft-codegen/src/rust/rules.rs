//! Rules as constant tables.

use std::collections::HashMap;

use craft_core::generated::Number;
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use super::types::number;
use crate::model::Rule;
use crate::names::{self, ident};

/// The patterns of one package. Each is a static, so that it is compiled once.
#[derive(Default)]
pub(super) struct Patterns {
    sources: Vec<String>,
    numbers: HashMap<String, usize>,
}

impl Patterns {
    /// `&[..]` of `rules`.
    pub fn rules(&mut self, rules: &[Rule]) -> TokenStream {
        let rules = rules.iter().map(|rule| self.rule(rule));
        quote!(&[#(#rules),*])
    }

    fn rule(&mut self, rule: &Rule) -> TokenStream {
        let argument = match rule {
            Rule::UniqueItems => return quote!(craft::Rule::UniqueItems),
            Rule::MinLength(n) | Rule::MaxLength(n) | Rule::MinItems(n) | Rule::MaxItems(n) => {
                quote::ToTokens::into_token_stream(Literal::u64_unsuffixed(*n))
            }
            Rule::MultipleOf(n) => number(Number::Int(*n)),
            Rule::Gt(bound) | Rule::Gte(bound) | Rule::Lt(bound) | Rule::Lte(bound) => {
                let literal = number(*bound);
                match bound {
                    Number::Int(_) => quote!(craft::Int(#literal)),
                    Number::Float(_) => quote!(craft::Float(#literal)),
                }
            }
            Rule::Format(format) => {
                let format = ident(&names::camel_case(format.name()));
                quote!(craft::Format::#format)
            }
            Rule::Pattern(pattern) => {
                let source = pattern.source();
                let number = *self.numbers.entry(source.to_owned()).or_insert_with(|| {
                    self.sources.push(source.to_owned());
                    self.sources.len()
                });
                let name = format_ident!("PATTERN_{number}");
                quote!(&patterns::#name)
            }
        };
        let variant = ident(&names::camel_case(rule.name()));
        quote!(craft::Rule::#variant(#argument))
    }

    pub fn module(&self) -> Option<TokenStream> {
        let sources = &self.sources;
        let names = (1..=sources.len()).map(|number| format_ident!("PATTERN_{number}"));
        (!sources.is_empty()).then(|| {
            quote! {
                mod patterns {
                    use super::craft::Pattern;
                    #(pub static #names: Pattern = Pattern::new(#sources);)*
                }
            }
        })
    }
}
