//! How one layer of options is laid on another, type by type.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

/// An option's value in one layer.
pub(crate) trait Layered: Default {
    const GROWS: bool = true;

    fn is_unset(&self) -> bool;

    /// Lays `upper` on top. Lists and tables grow, so no layer can drop another's deny rule.
    fn merge(&mut self, upper: Self);
}

impl<T> Layered for Option<T> {
    const GROWS: bool = false;

    fn is_unset(&self) -> bool {
        self.is_none()
    }

    fn merge(&mut self, upper: Self) {
        *self = upper.or(self.take());
    }
}

impl<T: PartialEq> Layered for Vec<T> {
    fn is_unset(&self) -> bool {
        self.is_empty()
    }

    fn merge(&mut self, mut upper: Self) {
        upper.retain(|item| !self.contains(item));
        self.extend(upper);
    }
}

impl<T> Layered for BTreeMap<String, T> {
    fn is_unset(&self) -> bool {
        self.is_empty()
    }

    fn merge(&mut self, upper: Self) {
        self.extend(upper);
    }
}

/// An `Option` or a list of the one value in a variable. A switch may also be `1` or `0`.
pub(super) fn from_variable<C, T>(text: &str) -> Result<C, String>
where
    C: IntoIterator<Item = T> + One<T>,
    T: FromStr<Err: Display>,
{
    let word = match text {
        "1" => "true",
        "0" => "false",
        text => text,
    };
    let value = text.parse().or_else(|error| word.parse().map_err(|_| error));
    value.map(C::one).map_err(|why: T::Err| format!("invalid value '{text}': {why}"))
}

pub(super) trait One<T> {
    fn one(value: T) -> Self;
}

impl<T> One<T> for Option<T> {
    fn one(value: T) -> Self {
        Some(value)
    }
}

impl<T> One<T> for Vec<T> {
    fn one(value: T) -> Self {
        vec![value]
    }
}

/// Lets a switch stand alone, or be turned off with `=false`.
#[cfg(feature = "clap")]
pub(super) fn switch(argument: clap::Arg) -> clap::Arg {
    if argument.get_value_names().is_none_or(|names| names != ["BOOL"]) {
        return argument;
    }
    let optional = argument.num_args(0..=1).require_equals(true);
    optional.default_missing_value("true").hide_possible_values(true)
}

/// Declares `Options` from groups of options, each with what clap needs, and then the tables.
macro_rules! options {
    (
        $($heading:ident { $($(#[$about:meta])* $name:ident: $type:ty = [$($clap:tt)*];)* })*
        ;
        $($(#[$table_about:meta])* $table:ident = $key:literal: $table_type:ty;)*
    ) => {
        use crate::settings::layer::{Layered, from_variable};

        /// One layer of options. What is unset is taken from the layer below, or from the defaults.
        #[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "clap", derive(clap::Args))]
        #[cfg_attr(feature = "clap", command(mut_args = crate::settings::layer::switch))]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct Options {
            $($(
                $(#[$about])*
                #[cfg_attr(feature = "clap", arg(long, help_heading = $heading, $($clap)*))]
                #[serde(skip_serializing_if = "Layered::is_unset")]
                pub $name: $type,
            )*)*
            // The tables are in config only. They may hold secrets, so a journal never has them.
            $(
                $(#[$table_about])*
                #[cfg_attr(feature = "clap", arg(skip))]
                #[serde(skip_serializing, rename = $key)]
                pub $table: $table_type,
            )*
        }

        impl Options {
            /// The keys that are set, as config spells them.
            pub fn keys(&self) -> impl Iterator<Item = &'static str> + use<> {
                let all = [
                    $($((stringify!($name), self.$name.is_unset()),)*)*
                    $(($key, self.$table.is_unset()),)*
                ];
                all.into_iter().filter_map(|(key, is_unset)| (!is_unset).then_some(key))
            }

            /// The group of an option. A table has none.
            pub(crate) fn heading(key: &str) -> Option<&'static str> {
                $(if [$(stringify!($name)),*].contains(&key) {
                    return Some($heading);
                })*
                None
            }

            /// Whether it is a list or a table, to which each layer adds.
            pub(super) fn grows(key: &str) -> bool {
                ![$($((stringify!($name), <$type>::GROWS),)*)*].contains(&(key, false))
            }

            pub(crate) fn retain(&mut self, keep: impl Fn(&str) -> bool) {
                $($(if !keep(stringify!($name)) {
                    self.$name = Default::default();
                })*)*
                $(if !keep($key) {
                    self.$table = Default::default();
                })*
            }

            pub(super) fn merge(&mut self, upper: Self) {
                $($(Layered::merge(&mut self.$name, upper.$name);)*)*
                $(Layered::merge(&mut self.$table, upper.$table);)*
            }

            /// The options whose keys `text_of` has a text for. An error comes with its key.
            pub(super) fn from_texts<'a>(
                text_of: impl Fn(&str) -> Option<&'a str>,
            ) -> Result<Self, (&'static str, String)> {
                let mut options = Self::default();
                $($(if let Some(text) = text_of(stringify!($name)) {
                    options.$name = from_variable(text).map_err(|why| (stringify!($name), why))?;
                })*)*
                Ok(options)
            }
        }
    };
}

pub(super) use options;
