//! Chained setters for the public fields of option structs.

/// Setters for `Option<String>` fields.
macro_rules! text_setters {
    ($($method:ident: $field:ident),+) => {$(
        #[doc = concat!("Sets [`", stringify!($field), "`](Self::", stringify!($field), ").")]
        #[must_use]
        pub fn $method(mut self, $field: impl Into<String>) -> Self {
            self.$field = Some($field.into());
            self
        }
    )+};
}

/// Setters for other `Option` fields.
macro_rules! value_setters {
    ($($method:ident: $field:ident: $type:ty),+) => {$(
        #[doc = concat!("Sets [`", stringify!($field), "`](Self::", stringify!($field), ").")]
        #[must_use]
        pub fn $method(mut self, $field: $type) -> Self {
            self.$field = Some($field);
            self
        }
    )+};
}

/// Setters for `bool` fields.
macro_rules! flag_setters {
    ($($method:ident: $field:ident),+) => {$(
        #[doc = concat!("Sets [`", stringify!($field), "`](Self::", stringify!($field), ").")]
        #[must_use]
        pub fn $method(mut self, $field: bool) -> Self {
            self.$field = $field;
            self
        }
    )+};
}
