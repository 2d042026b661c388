//! Draws the controls for a tool's arguments. `assets/forms.js` adds and removes a list's rows.

use maud::{Markup, html};
use serde_json::Value;

use super::argument_shape::{Property, Shape, ShapeKind, arguments_of};
use super::arguments::{OTHERS, ROOT, Typed, control_within, filled_rows, is_filled};
use crate::console::view::Faults;
use crate::console::view::format::plain;

/// An optional group with more controls than this starts closed.
const MAX_OPEN: usize = 12;

struct FormView<'a> {
    typed: &'a Typed,
    faults: &'a Faults,
}

/// One value's place in the form.
struct Slot<'a> {
    control: String,
    label: &'a str,
    /// The property that it is, unless it is a row of a list or an alternative.
    property: Option<&'a Property<'a>>,
}

pub fn form(schema: &Value, typed: &Typed, faults: &Faults) -> Markup {
    let others = typed.get(OTHERS).map_or("", String::as_str);
    html! {
        (FormView { typed, faults }.properties(&arguments_of(schema), ROOT))
        details open[!others.is_empty()] {
            summary { "Other arguments" }
            label .field {
                span { "A JSON object" }
                textarea name=(OTHERS) placeholder="{}" aria-invalid=[faults.invalid(OTHERS)] { (others) }
                (faults.beside(OTHERS))
                small { "For what no field can say, such as null or an empty list. A field that is filled in wins." }
            }
        }
    }
}

impl FormView<'_> {
    fn properties(&self, all: &[Property], control: &str) -> Markup {
        html! {
            div .fields {
                @for property in all {
                    @let control = control_within(control, property.name);
                    (self.value(&property.shape, &Slot { control, label: property.name, property: Some(property) }))
                }
            }
        }
    }

    fn value(&self, shape: &Shape, slot: &Slot) -> Markup {
        let control = &slot.control;
        let inner = match &shape.kind {
            ShapeKind::Object(all) => self.properties(all, control),
            ShapeKind::List(item) => self.list(item, slot),
            ShapeKind::OneOf(shapes) => html! {
                @for (index, shape) in shapes.iter().enumerate() {
                    @let label = format!("{}as {}", if index > 0 { "or " } else { "" }, name_of(shape));
                    (self.value(shape, &Slot { control: control_within(control, index), label: &label, property: None }))
                }
            },
            _ => return self.field(shape, slot),
        };
        let invalid = self.faults.invalid(control);
        let is_open =
            !slot.is_optional() || size(shape) <= MAX_OPEN || is_filled(self.typed, control) || invalid.is_some();
        html! {
            details .group open[is_open] aria-label=(plain(slot.label)) data-invalid[invalid.is_some()] {
                summary { (slot.heading(shape)) }
                div .stack {
                    (self.faults.beside(control))
                    @if let Some(about) = shape.description { small { (plain(about)) } }
                    @if let Some(default) = shape.default { small { "Default: " code { (as_text(default)) } } }
                    (inner)
                }
            }
        }
    }

    /// The rows that were filled in, or else one that is blank.
    fn list(&self, item: &Shape, slot: &Slot) -> Markup {
        let (mut rows, label) = (filled_rows(self.typed, &slot.control), format!("{} item", slot.label));
        if rows.is_empty() {
            rows.insert(0);
        }
        html! {
            div .stack data-list=(slot.control) {
                @for row in rows {
                    div .item data-row=(row) {
                        (self.value(item, &Slot { control: control_within(&slot.control, row), label: &label, property: None }))
                        button .small type="button" data-remove-row aria-label={ "Remove this " (plain(&label)) } { "Remove" }
                    }
                }
                div { button .small type="button" data-add-row { "Add to " (plain(slot.label)) } }
            }
        }
    }

    fn field(&self, shape: &Shape, slot: &Slot) -> Markup {
        let (name, default) = (&slot.control, shape.default.map(as_text));
        let (text, invalid) = (self.typed.get(name).map_or("", String::as_str), self.faults.invalid(name));
        html! {
            label .field {
                span { (slot.heading(shape)) }
                @match &shape.kind {
                    ShapeKind::Choice(choices) => { select name=(name) aria-invalid=[invalid] { (slot.options(choices, text)) } }
                    ShapeKind::Number => {
                        input name=(name) inputmode="decimal" value=(text) placeholder=[default] aria-invalid=[invalid];
                    }
                    // HTML drops a line break that comes straight after the tag.
                    _ => { textarea name=(name) rows="1" placeholder=[default] aria-invalid=[invalid] { "\n" (text) } }
                }
                (self.faults.beside(name))
                @if let Some(about) = shape.description { small { (plain(about)) } }
            }
        }
    }
}

impl Slot<'_> {
    fn is_optional(&self) -> bool {
        self.property.is_some_and(|property| !property.is_required)
    }

    fn heading(&self, shape: &Shape) -> Markup {
        let hints = [matches!(shape.kind, ShapeKind::Json).then_some("JSON"), self.is_optional().then_some("optional")];
        html! { (plain(self.label)) @for hint in hints.into_iter().flatten() { " " i { (hint) } } }
    }

    /// The first option is blank, so an untouched row or group stays blank. It shows what a blank then stands for.
    fn options(&self, choices: &[Value], chosen: &str) -> Markup {
        let (implied, default) =
            (self.property.and_then(Property::implied), self.property.and_then(|it| it.shape.default));
        html! {
            option value="" {
                @match (implied, default) {
                    (Some(implied), _) => { (as_text(implied)) " (default)" }
                    (None, Some(default)) => { "Not set (" (as_text(default)) ")" }
                    (None, None) => { @if self.is_optional() { "Not set" } @else { "Choose…" } }
                }
            }
            // Within a group, choosing the implied value is the way to send the group with nothing else in it.
            @let is_nested = self.control.matches('.').count() > 1;
            @for choice in choices.iter().filter(|choice| is_nested || Some(*choice) != implied) {
                @let json = choice.to_string();
                option value=(json) selected[json == chosen] { (as_text(choice)) }
            }
        }
    }
}

fn as_text(value: &Value) -> String {
    plain(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

/// What to call an alternative.
fn name_of<'a>(shape: &Shape<'a>) -> &'a str {
    shape.title.unwrap_or(match shape.kind {
        ShapeKind::Choice(_) => "a choice",
        ShapeKind::Text => "text",
        ShapeKind::Number => "a number",
        ShapeKind::Object(_) => "an object",
        ShapeKind::List(_) => "a list",
        ShapeKind::Json | ShapeKind::OneOf(_) => "another value",
    })
}

/// The controls that it starts with.
fn size(shape: &Shape) -> usize {
    match &shape.kind {
        ShapeKind::Object(all) => all.iter().map(|property| size(&property.shape)).sum(),
        ShapeKind::List(item) => size(item),
        ShapeKind::OneOf(shapes) => shapes.iter().map(size).sum(),
        _ => 1,
    }
}
