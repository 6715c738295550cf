//! A statement with its values, and the rows that it gives. There are only integers and text.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use crate::{Db, Error, Result};

#[derive(Clone, Debug)]
pub enum Value<'v> {
    Integer(Option<i64>),
    Text(Option<Cow<'v, str>>),
}

impl Value<'_> {
    pub(crate) fn into_owned(self) -> Value<'static> {
        match self {
            Self::Integer(it) => Value::Integer(it),
            Self::Text(it) => Value::Text(it.map(|it| it.into_owned().into())),
        }
    }
}

macro_rules! values {
    ($($kind:ty => $variant:ident),*) => {$(
        impl<'v> From<Option<$kind>> for Value<'v> {
            fn from(value: Option<$kind>) -> Self {
                Self::$variant(value.map(Into::into))
            }
        }

        impl<'v> From<$kind> for Value<'v> {
            fn from(value: $kind) -> Self {
                Some(value).into()
            }
        }
    )*};
}
values!(i64 => Integer, String => Text, &'v String => Text, &'v str => Text);

/// Its parameters are `$1`, `$2` and so on.
#[must_use]
pub struct Query<'q> {
    pub(crate) sql: &'static str,
    pub(crate) values: Vec<Value<'q>>,
}

pub fn query<'q>(sql: &'static str) -> Query<'q> {
    Query { sql, values: Vec::new() }
}

impl<'q> Query<'q> {
    pub fn bind(mut self, value: impl Into<Value<'q>>) -> Self {
        self.values.push(value.into());
        self
    }

    /// Returns how many rows it changed.
    pub async fn execute(self, db: &mut Db) -> Result<u64> {
        db.execute(self).await
    }

    pub async fn fetch_all(self, db: &mut Db) -> Result<Vec<Row>> {
        db.fetch(self).await
    }

    pub async fn fetch_optional(self, db: &mut Db) -> Result<Option<Row>> {
        Ok(db.fetch(self).await?.into_iter().next())
    }

    pub async fn fetch_one(self, db: &mut Db) -> Result<Row> {
        self.fetch_optional(db).await?.ok_or_else(|| Error::new("a row is missing"))
    }

    /// The first column of the first row, if there is one.
    pub async fn fetch_value<T: Cell>(self, db: &mut Db) -> Result<Option<T>> {
        let first = |row: Row| {
            row.values.into_iter().next().and_then(T::take).ok_or_else(|| wrong_type("asked for"))
        };
        self.fetch_optional(db).await?.map(first).transpose()
    }
}

/// A result's column names, end to end, and where each lies.
pub(crate) struct Names(String, Vec<Range<usize>>);

impl Names {
    pub fn of<'n>(names: impl Iterator<Item = &'n str>) -> Arc<Self> {
        let mut text = String::with_capacity(256);
        let place = |name: &str| {
            text.push_str(name);
            text.len() - name.len()..text.len()
        };
        let places = names.map(place).collect();
        Arc::new(Self(text, places))
    }
}

pub struct Row {
    pub(crate) names: Arc<Names>,
    values: Vec<Value<'static>>,
}

fn wrong_type(column: &str) -> Error {
    Error::new(format!("the column {column} is missing, or is of another type"))
}

impl Row {
    pub(crate) fn read<E>(
        names: Arc<Names>,
        value: impl Fn(usize) -> Result<Value<'static>, E>,
    ) -> Result<Self, E> {
        let mut values = Vec::with_capacity(names.1.len());
        for at in 0..names.1.len() {
            values.push(value(at)?);
        }
        Ok(Self { names, values })
    }

    fn value(&self, column: &str) -> Option<&Value<'static>> {
        let Names(text, places) = &*self.names;
        let is_it = |place: &Range<usize>| text.as_bytes()[place.clone()] == *column.as_bytes();
        self.values.get(places.iter().position(is_it)?)
    }

    pub fn get<T: Cell>(&self, column: &str) -> Result<T> {
        self.value(column).cloned().and_then(T::take).ok_or_else(|| wrong_type(column))
    }

    /// `None` for NULL.
    pub fn text(&self, column: &str) -> Result<Option<&str>> {
        match self.value(column) {
            Some(Value::Text(text)) => Ok(text.as_deref()),
            _ => Err(wrong_type(column)),
        }
    }
}

/// What a column can be read as. A NULL of any type is read as absent text.
pub trait Cell: Sized {
    fn take(value: Value<'_>) -> Option<Self>;
}

impl Cell for i64 {
    fn take(value: Value<'_>) -> Option<Self> {
        if let Value::Integer(it) = value { it } else { None }
    }
}

impl Cell for String {
    fn take(value: Value<'_>) -> Option<Self> {
        if let Value::Text(it) = value { it.map(Cow::into_owned) } else { None }
    }
}

impl<T: Cell> Cell for Option<T> {
    fn take(value: Value<'_>) -> Option<Self> {
        if let Value::Text(None) = value { Some(None) } else { T::take(value).map(Some) }
    }
}
