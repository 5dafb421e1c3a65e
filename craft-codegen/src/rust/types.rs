//! Types, values and rules as Rust.

use craft_core::generated::Number;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};
use serde_json::Value;

use super::Writer;
use super::names::{self, ident};
use crate::model::{Body, Hold, Model, Primitive, Rule, Type, TypeId};

/// Where a type is named.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub package: usize,
    /// In the package's `events` module, one level further down.
    pub in_events: bool,
    pub parameters: &'a [Ident],
}

/// Rust refuses a parameter that nothing uses, so such a one is left out, with its arguments.
pub(super) fn used_arguments<'t, T>(model: &Model, id: TypeId, arguments: &'t [T]) -> Vec<&'t T> {
    let parameters = model.record(id).into_iter().flat_map(|record| &record.parameters);
    let used = parameters.zip(arguments).filter(|(parameter, _)| parameter.hold > Hold::Never);
    used.map(|(_, argument)| argument).collect()
}

/// `<A, B>`, or nothing.
pub(super) fn angled(arguments: impl IntoIterator<Item = impl quote::ToTokens>) -> TokenStream {
    let arguments: Vec<_> = arguments.into_iter().collect();
    match arguments.is_empty() {
        true => TokenStream::new(),
        false => quote!(<#(#arguments),*>),
    }
}

impl Writer<'_> {
    pub(super) fn ty(&self, ty: &Type, site: Site<'_>) -> TokenStream {
        let parts = || angled(ty.parts().iter().map(|part| self.ty(part, site)));
        let (path, arguments) = match ty {
            Type::Primitive(ty) => return primitive(*ty),
            Type::Parameter(index) => {
                return quote::ToTokens::to_token_stream(&site.parameters[*index]);
            }
            Type::List(_) => (quote!(::std::vec::Vec), parts()),
            Type::Map(_) => (quote!(::std::collections::BTreeMap), parts()),
            Type::Optional(_) => (quote!(::std::option::Option), parts()),
            Type::Named(id, arguments) => {
                let used = used_arguments(self.model, *id, arguments);
                (self.path(*id, site), angled(used.into_iter().map(|ty| self.ty(ty, site))))
            }
            Type::Invalid => return quote!(()),
        };
        quote!(#path #arguments)
    }

    fn path(&self, id: TypeId, site: Site<'_>) -> TokenStream {
        let definition = &self.model.types[id];
        let name = self.type_name(id);
        if let Some(module) = self.options.extern_path(definition.package) {
            return quote!(#module::#name);
        }
        let up = site.in_events.then(|| quote!(super::));
        if definition.package == site.package {
            return quote!(#up #name);
        }
        let module = ident(&names::snake_case(&self.model.packages[definition.package].name));
        quote!(#up super::#module::#name)
    }

    pub(super) fn type_name(&self, id: TypeId) -> Ident {
        ident(&names::unchanged(&self.model.types[id].name))
    }

    /// An expression for a default, which the checker has found valid for `ty`.
    pub(super) fn value(&self, value: &Value, ty: &Type, site: Site<'_>) -> TokenStream {
        match (ty, value) {
            (Type::List(item), Value::Array(values)) => {
                let items = values.iter().map(|value| self.value(value, item, site));
                quote!(::std::vec![#(#items),*])
            }
            (Type::Named(id, _), _) => {
                let path = self.path(*id, site);
                let Body::Enum(values) = &self.model.types[*id].body else {
                    let inner = literal(value, self.model.primitive(ty));
                    return quote!(#path(#inner));
                };
                let named = values.values.iter().find(|known| known.wire == *value);
                let variant = named.map(|known| ident(&names::camel_case(&known.name)));
                quote!(#path::#variant)
            }
            _ => literal(value, self.model.primitive(ty)),
        }
    }
}

fn literal(value: &Value, primitive: Option<Primitive>) -> TokenStream {
    match (value, primitive) {
        (Value::String(text), _) => quote!(::std::string::String::from(#text)),
        (Value::Bool(truth), _) => quote!(#truth),
        (_, Some(float)) if float.is_float() => {
            number(Number::Float(value.as_f64().unwrap_or_default()))
        }
        _ => number(Number::Int(value.as_i64().unwrap_or_default())),
    }
}

pub(super) fn number(number: Number) -> TokenStream {
    let literal = match number {
        Number::Int(n) => Literal::i64_unsuffixed(n),
        Number::Float(x) => Literal::f64_unsuffixed(x),
    };
    quote!(#literal)
}

pub(super) fn primitive(primitive: Primitive) -> TokenStream {
    match primitive {
        Primitive::String => quote!(::std::string::String),
        Primitive::Bool => quote!(bool),
        Primitive::Int8 => quote!(i8),
        Primitive::Int16 => quote!(i16),
        Primitive::Int32 => quote!(i32),
        Primitive::Int64 => quote!(i64),
        Primitive::Uint8 => quote!(u8),
        Primitive::Uint16 => quote!(u16),
        Primitive::Uint32 => quote!(u32),
        Primitive::Uint64 => quote!(u64),
        Primitive::Float32 => quote!(f32),
        Primitive::Float64 => quote!(f64),
        Primitive::Bytes => quote!(::std::vec::Vec<u8>),
        Primitive::Datetime => quote!(craft::DateTime),
        Primitive::Any => quote!(craft::Json),
        // A type that holds a file or a cookie is not generated.
        Primitive::Raw | Primitive::File | Primitive::Cookie => quote!(craft::RawJson),
    }
}

/// The patterns of one package. Each is a static, so that it is compiled once.
#[derive(Default)]
pub(super) struct Patterns {
    sources: Vec<String>,
    numbers: std::collections::HashMap<String, usize>,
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
