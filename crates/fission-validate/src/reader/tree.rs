//! Builds JSON values, with their places, from the events of a YAML parser.

use std::collections::{HashMap, HashSet};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use fission_types::{Diagnostic, Severity};
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Marker, Options, Parser, ScalarStyle, StrInput, Tag};

use super::source_map::Place;
use super::text::{Section, SourceText};
use super::{Position, ReadLimits, scalar};
use crate::codes;
use crate::field::Field;

type Built<T> = Result<T, Box<Diagnostic>>;

#[derive(Clone)]
pub(super) struct Node {
    pub(super) value: Value,
    pub(super) place: Place,
}

impl Node {
    pub(super) fn new(value: Value, position: Position) -> Self {
        Self {
            value,
            place: Place::new(position),
        }
    }

    pub(super) fn into_child(mut self, key: &str) -> Self {
        let value = self.value.get_mut(key).map(Value::take).unwrap_or_default();
        Self {
            value,
            place: take_place(&mut self.place, key),
        }
    }

    pub(super) fn into_items(mut self) -> impl Iterator<Item = Self> {
        let items = if let Value::Array(items) = self.value {
            items
        } else {
            Vec::new()
        };
        let numbered = items.into_iter().enumerate();
        numbered.map(move |(index, value)| Self {
            value,
            place: take_place(&mut self.place, &index.to_string()),
        })
    }

    fn insert(&mut self, key: String, child: Self) {
        if let Value::Object(entries) = &mut self.value {
            entries.insert(key.clone(), child.value);
            self.place.children.insert(key.into(), child.place.into());
        }
    }
}

fn take_place(parent: &mut Place, key: &str) -> Place {
    parent
        .children
        .remove(key)
        .map_or_else(|| Place::new(parent.position), |place| *place)
}

/// What copying a value costs.
#[derive(Clone, Copy)]
struct Weight {
    values: usize,
    bytes: usize,
    depth: usize,
}

impl Weight {
    fn of(value: &Value) -> Self {
        let own = Self {
            values: 1,
            bytes: value.as_str().map_or(0, str::len),
            depth: 0,
        };
        match value {
            Value::Array(items) => items.iter().fold(own, |sum, item| sum.with_child(0, item)),
            Value::Object(entries) => entries
                .iter()
                .fold(own, |sum, (key, item)| sum.with_child(key.len(), item)),
            _ => own,
        }
    }

    fn with_child(self, key_bytes: usize, child: &Value) -> Self {
        let child = Self::of(child);
        Self {
            values: self.values + child.values,
            bytes: self.bytes + key_bytes + child.bytes,
            depth: self.depth.max(child.depth + 1),
        }
    }
}

/// Reads the sections of one file, which share its limits.
pub(super) struct TreeBuilder<'a> {
    text: &'a SourceText,
    limits: &'a ReadLimits,
    parser: Parser<'a, StrInput<'a>>,
    section_start: Position,
    anchors: HashMap<usize, (Node, Weight)>,
    values: usize,
    copied_bytes: usize,
    starts_item: bool,
    repeats: Vec<Diagnostic>,
}

impl<'a> TreeBuilder<'a> {
    pub(super) fn new(text: &'a SourceText, limits: &'a ReadLimits) -> Self {
        Self {
            text,
            limits,
            parser: Parser::new_from_str(""),
            section_start: Position::new(1, 1),
            anchors: HashMap::new(),
            values: 0,
            copied_bytes: 0,
            starts_item: false,
            repeats: Vec::new(),
        }
    }

    pub(super) fn build(&mut self, section: &'a Section<'a>) -> Built<Vec<Node>> {
        let mut options = Options::default();
        options.set_emit_comments(false);
        options.block_scalar_eof_without_line_feed = true;
        self.parser = Parser::new_from_str_with_options(&section.text, options);
        self.section_start = section.start;
        self.anchors.clear();
        let mut roots = Vec::new();
        loop {
            match self.next_event()? {
                (Event::StreamEnd, _) => return Ok(roots),
                (event, position) if event.is_node() => roots.push(self.item(event, position, 0)?),
                _ => {}
            }
        }
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.values > self.limits.max_values || self.copied_bytes > self.limits.max_alias_bytes
    }

    pub(super) fn into_repeats(self) -> Vec<Diagnostic> {
        self.repeats
    }

    fn next_event(&mut self) -> Built<(Event<'a>, Position)> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, self.position(&span.start))),
            Some(Err(error)) => {
                Err(self.syntax_error(&error.info(), self.position(error.marker())))
            }
            None => Ok((Event::StreamEnd, self.section_start)),
        }
    }

    fn position(&self, marker: &Marker) -> Position {
        self.section_start
            .advanced(marker.line().saturating_sub(1), marker.col())
    }

    /// Reads a document or a list item. A repeated key in one suggests a missing `---` or `-`.
    fn item(&mut self, event: Event<'a>, position: Position, depth: usize) -> Built<Node> {
        self.starts_item = true;
        self.node(event, position, depth)
    }

    fn node(&mut self, event: Event<'a>, position: Position, depth: usize) -> Built<Node> {
        let is_item = std::mem::take(&mut self.starts_item);
        self.spend(
            Weight {
                values: 1,
                bytes: 0,
                depth,
            },
            position,
        )?;
        let anchor = event.anchor_id();
        let node = match event {
            Event::Scalar(text, style, _, tag) => {
                self.scalar(&text, style, tag.as_deref(), position)?
            }
            Event::SequenceStart(..) => self.sequence(position, depth)?,
            Event::MappingStart(..) => self.mapping(position, depth, is_item)?,
            Event::Alias(anchor) => self.alias(anchor, position, depth)?,
            _ => return Err(self.syntax_error("a value is missing", position)),
        };
        if let Some(anchor) = anchor {
            let weight = Weight::of(&node.value);
            self.spend(weight, position)?;
            self.anchors.insert(anchor, (node.clone(), weight));
        }
        Ok(node)
    }

    fn scalar(
        &self,
        text: &str,
        style: ScalarStyle,
        tag: Option<&Tag>,
        position: Position,
    ) -> Built<Node> {
        let value = match (tag.map(Tag::suffix), style) {
            (Some("binary"), _) => decode_binary(text),
            (Some("int" | "float" | "bool" | "null"), _) | (None, ScalarStyle::Plain) => {
                Some(scalar::resolve(text))
            }
            // An unquoted `!word` is a tag, and its text would be lost.
            (Some(name), ScalarStyle::Plain) if name != "str" && matches!(text, "" | "~") => None,
            _ => Some(text.into()),
        };
        let value = value.ok_or_else(|| {
            self.syntax_error("a value that starts with `!` needs quotes", position)
        })?;
        let mut node = Node::new(value, position);
        if (node.value.is_number() || node.value.is_boolean())
            && node.value.to_string().as_str() != text
        {
            node.place.written = Some(text.into());
        }
        Ok(node)
    }

    fn sequence(&mut self, position: Position, depth: usize) -> Built<Node> {
        let mut place = Place::new(position);
        let mut items = Vec::new();
        loop {
            let (event, item_position) = self.next_event()?;
            if matches!(event, Event::SequenceEnd) {
                return Ok(Node {
                    value: items.into(),
                    place,
                });
            }
            let item = self.item(event, item_position, depth + 1)?;
            place
                .children
                .insert(items.len().to_string().into(), item.place.into());
            items.push(item.value);
        }
    }

    fn mapping(&mut self, position: Position, depth: usize, is_item: bool) -> Built<Node> {
        let mut mapping = Node::new(Map::new().into(), position);
        let mut written_keys = HashSet::new();
        loop {
            let (event, key_position) = self.next_event()?;
            if matches!(event, Event::MappingEnd) {
                return Ok(mapping);
            }
            let is_merge = event.scalar() == Some(("<<", ScalarStyle::Plain));
            let key = self.key(event, key_position, depth)?;
            let (event, value_position) = self.next_event()?;
            let mut child = self.node(event, value_position, depth + 1)?;
            child.place.position = key_position;
            if is_merge {
                self.merge(&mut mapping, child)?;
                continue;
            }
            if !written_keys.insert(key.clone()) && mapping.value[&key] != child.value {
                self.report_repeat(
                    &key,
                    &mapping.value[&key],
                    key_position,
                    is_item.then_some(depth),
                );
            }
            mapping.insert(key, child);
        }
    }

    fn key(&mut self, event: Event<'a>, position: Position, depth: usize) -> Built<String> {
        let Node { value, place } = self.node(event, position, depth + 1)?;
        match value {
            Value::String(text) => Ok(text),
            Value::Number(_) | Value::Bool(_) => Ok(place
                .written
                .map_or_else(|| value.to_string(), String::from)),
            _ => Err(self.syntax_error("a key must be plain text", position)),
        }
    }

    /// As in Go, a merge overwrites the keys above it, and in a list of maps the first one wins.
    fn merge(&self, mapping: &mut Node, merged: Node) -> Built<()> {
        let position = merged.place.position;
        let sources: Vec<_> = if merged.value.is_array() {
            merged.into_items().collect()
        } else {
            vec![merged]
        };
        for Node { value, mut place } in sources.into_iter().rev() {
            let Value::Object(entries) = value else {
                return Err(self.syntax_error("`<<` takes a map or a list of maps", position));
            };
            for (key, value) in entries {
                let place = take_place(&mut place, &key);
                mapping.insert(key, Node { value, place });
            }
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, position: Position, depth: usize) -> Built<Node> {
        if let Some(&(_, weight)) = self.anchors.get(&anchor) {
            self.spend(
                Weight {
                    depth: weight.depth + depth,
                    ..weight
                },
                position,
            )?;
        }
        let copy = self.anchors.get(&anchor).map(|(node, _)| node.clone());
        copy.ok_or_else(|| self.syntax_error("an anchor cannot hold an alias of itself", position))
    }

    fn spend(&mut self, weight: Weight, position: Position) -> Built<()> {
        self.values = self.values.saturating_add(weight.values);
        self.copied_bytes = self.copied_bytes.saturating_add(weight.bytes);
        let limits = self.limits;
        let (message, setting) = if weight.depth > limits.depth() {
            (
                format!("values nest more than {} deep", limits.depth()),
                "max_depth",
            )
        } else if self.values > limits.max_values {
            (
                format!("the file expands to more than {} values", limits.max_values),
                "max_values",
            )
        } else if self.copied_bytes > limits.max_alias_bytes {
            (
                format!("aliases copy more than {} bytes", limits.max_alias_bytes),
                "max_alias_bytes",
            )
        } else {
            return Ok(());
        };
        let help = format!("simplify the file, or raise `ReadLimits::{setting}`");
        Err(self
            .text
            .point_at(
                Diagnostic::error(codes::MANIFEST_LIMIT, message).with_help(help),
                position,
            )
            .into())
    }

    fn report_repeat(
        &mut self,
        key: &str,
        hidden: &Value,
        position: Position,
        item_depth: Option<usize>,
    ) {
        let (severity, help) = match item_depth {
            Some(0) => (
                Severity::Error,
                "put `---` between two objects, or remove one of the keys",
            ),
            Some(_) => (
                Severity::Error,
                "start each item of the list with `-`, or remove one of the keys",
            ),
            None if Field::root(hidden).count() > 0 => {
                (Severity::Error, "join the two under one key")
            }
            None => (Severity::Warning, "remove one of them"),
        };
        let message = format!("`{key}` is repeated, which hides its earlier value");
        let problem = Diagnostic::new(severity, codes::REPEATED_KEY, message).with_help(help);
        self.repeats.push(self.text.point_at(problem, position));
    }

    fn syntax_error(&self, reason: &str, position: Position) -> Box<Diagnostic> {
        let near = self.text.line(position.line - 1) + &self.text.line(position.line);
        let help = if near.contains("{{") {
            "this looks like a template: render it first, as with `helm template`"
        } else if near.contains('\u{a0}') {
            "this line or the one above has a no-break space, as pasted text does: use plain spaces"
        } else if near.contains('\u{feff}') {
            "joining files left a byte order mark here: save each as UTF-8 without one"
        } else {
            "look here and just above for wrong indentation, a tab, an open quote or a merge conflict"
        };
        let error = Diagnostic::error(
            codes::MANIFEST_SYNTAX,
            format!("not valid YAML or JSON: {reason}"),
        );
        self.text.point_at(error.with_help(help), position).into()
    }
}

fn decode_binary(text: &str) -> Option<Value> {
    let bytes = BASE64
        .decode(text.split_whitespace().collect::<String>())
        .ok()?;
    Some(String::from_utf8_lossy(&bytes).into())
}
