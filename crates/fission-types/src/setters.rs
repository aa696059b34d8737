//! Chained setters for the public fields of the SDK's structs. The other crates use it too.

/// Each line is a setter's signature. The argument is converted to the type after `as`, if there
/// is one, and is wrapped in `Some` if the field is an `Option`.
#[doc(hidden)]
#[macro_export]
macro_rules! setters {
    ($($method:ident($field:ident: $type:ty $(as $stored:ty)?);)+) => {$(
        #[doc = concat!("Sets [`", stringify!($field), "`](Self::", stringify!($field), ").")]
        #[must_use]
        pub fn $method(mut self, $field: $type) -> Self {
            $(let $field: $stored = $field.into();)?
            self.$field = $field.into();
            self
        }
    )+};
}
