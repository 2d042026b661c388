//! Pages of a JSON object whose size is in its lists.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::{InvalidCursor, PageRequest, cursor, json_size, shrink};

/// Room for the `truncated` sentence and the cursor.
const NOTICE_BYTES: usize = 320;

/// One page of a `T`.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Paged<T>(pub Value, #[serde(skip)] PhantomData<T>);

/// What a page has beside the fields of `T`.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only gives the schema")]
struct PageSchema<T> {
    /// How long each list is in all. Given when the result takes several pages.
    #[serde(skip_serializing_if = "Option::is_none")]
    totals: Option<BTreeMap<String, usize>>,
    /// Says what this page leaves out, and how to get it.
    #[serde(skip_serializing_if = "Option::is_none")]
    truncated: Option<String>,
    /// Pass it as `cursor`, with the same other arguments, for the next page.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
    #[serde(flatten)]
    result: T,
}

impl<T: JsonSchema> JsonSchema for Paged<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = PageSchema::<T>::json_schema(generator);
        schema.remove("description");
        schema
    }
}

/// A page of `result`. `lists` are its long fields, as paths such as `lint/errors`, in the order in which pages give
/// them. Every page has all other fields.
pub fn page_lists<T: Serialize>(result: T, lists: &[&str], request: PageRequest) -> Result<Paged<T>, InvalidCursor> {
    let mut rest = json!(result);
    let whole = rest.to_string();
    let start = request.offset(&whole)?;
    if start == 0 && whole.len() <= request.max_bytes() {
        return Ok(Paged(rest, PhantomData));
    }
    let (mut totals, mut entries) = (Map::new(), Vec::new());
    for &path in lists {
        if let Some(list) = list_at(&mut rest, path) {
            totals.insert(path.replace('/', "."), list.len().into());
            entries.extend(list.drain(..).map(|entry| (path, entry)));
        }
    }
    let mut page = Map::from_iter([("totals".into(), totals.into())]);
    let mut room = request.max_bytes().saturating_sub(json_size(&page) + NOTICE_BYTES);
    let mut was_shortened = shrink(&mut rest, room / 2);
    room = room.saturating_sub(json_size(&rest));

    let (total, mut end) = (entries.len(), start);
    for (path, mut entry) in entries.into_iter().skip(start) {
        // A page always has one entry, so that the caller gets on.
        was_shortened |= end == start && shrink(&mut entry, room.saturating_sub(1));
        let size = json_size(&entry) + 1;
        if size > room && end > start {
            break;
        }
        (room, end) = (room.saturating_sub(size), end + 1);
        list_at(&mut rest, path).into_iter().for_each(|list| list.push(entry.take()));
    }
    let mut sentences = Vec::new();
    if end < total {
        sentences.push(format!("This page has entries {} to {end} of {total}.", start + 1));
        sentences.push("For the rest, call again with cursor set to next_cursor.".into());
    }
    if was_shortened {
        sentences.push("A value too large for one page lost its end; read it in its file.".into());
    }
    page.extend((!sentences.is_empty()).then(|| ("truncated".into(), sentences.join(" ").into())));
    page.extend((end < total).then(|| ("next_cursor".into(), cursor(&whole, end).into())));
    page.extend(rest.as_object_mut().map(std::mem::take).unwrap_or_default());
    Ok(Paged(page.into(), PhantomData))
}

fn list_at<'v>(object: &'v mut Value, path: &str) -> Option<&'v mut Vec<Value>> {
    path.split('/').try_fold(object, |value, name| value.get_mut(name))?.as_array_mut()
}
