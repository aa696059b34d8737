//! Checks an object against its shape, as the API server does under strict field validation.

use std::collections::HashSet;

use fission_types::{Kind, parse_quantity};
use serde_json::Value;

use super::{Distinct, Member, Members, Shape};
use crate::codes;
use crate::field::Field;
use crate::report::{Report, Setting, Verdict};
use crate::syntax::{base64_size, is_time};

/// How much is checked in a part of the object.
#[derive(Clone, Copy, PartialEq)]
enum Scrutiny {
    Full,
    /// The status is dropped, but only after a mutating webhook has decoded it.
    KeysAndTypes,
    /// A status that is dropped on create must still have no unknown key.
    Keys,
}

pub(crate) fn check(report: &mut Report<'_>, object: &Field<'_>) {
    check_value(report, object, Shape::of_kind(report.kind), Scrutiny::Full);
}

fn check_value(report: &mut Report<'_>, field: &Field<'_>, shape: &Shape, scrutiny: Scrutiny) {
    match (shape, field.value) {
        (Shape::Object(members), Value::Object(_)) => {
            check_object(report, field, members, scrutiny)
        }
        (Shape::Map(entry_shape), Value::Object(_)) => {
            for (_, entry) in field.entries().filter(|(_, entry)| entry.is_present()) {
                check_value(report, &entry, entry_shape, scrutiny);
            }
        }
        (Shape::List(item_shape, distinct), Value::Array(_)) => {
            for item in field.items() {
                check_value(report, &item, item_shape, scrutiny);
            }
            if let Some(distinct) = distinct
                .filter(|distinct| report.release >= distinct.since && scrutiny == Scrutiny::Full)
            {
                check_distinct(report, field, distinct);
            }
        }
        _ if scrutiny == Scrutiny::Keys => {}
        (_, Value::Null) if scrutiny == Scrutiny::KeysAndTypes => {}
        _ => check_scalar(report, field, shape),
    }
}

fn check_object(
    report: &mut Report<'_>,
    object: &Field<'_>,
    members: &Members,
    scrutiny: Scrutiny,
) {
    for (key, field) in object.entries() {
        match members.0.get(key) {
            Some(member) if member.releases.is_some() => {
                check_member(report, &field, member, scrutiny)
            }
            _ => {
                let problem = field.problem(
                    codes::UNKNOWN_FIELD,
                    format!("Fission does not know the key `{key}` here"),
                );
                let advice = if members.0.contains_key(key) {
                    "remove it".into()
                } else {
                    members.advice(key, |name| object.at(name).is_present())
                };
                report.refuse_whole(problem.with_help(advice));
            }
        }
    }
    if scrutiny != Scrutiny::Full {
        return;
    }
    for (key, member) in &members.0 {
        if member
            .required_until
            .is_some_and(|last| report.release <= last)
            && object.value[key].is_null()
        {
            report_missing(report, &object.at(key));
        }
    }
}

fn check_member(report: &mut Report<'_>, field: &Field<'_>, member: &Member, scrutiny: Scrutiny) {
    let release = report.release;
    if let Some((first, last)) = member
        .releases
        .filter(|&(first, last)| !(first..=last).contains(&release))
    {
        let history = if release < first {
            format!("came with {first}")
        } else {
            format!("ended with {last}")
        };
        let message = format!(
            "Fission {release} has no `{}` here; it {history}",
            field.key()
        );
        return report.refuse_whole(field.problem(codes::FIELD_UNAVAILABLE, message));
    }
    let is_dropped = field.path == "status" && report.kind.has_status_subresource(release);
    let scrutiny = match report.kind {
        Kind::Package | Kind::Workflow if is_dropped => Scrutiny::KeysAndTypes,
        _ if is_dropped => Scrutiny::Keys,
        _ => scrutiny,
    };
    if field.is_present() {
        check_value(report, field, &member.shape, scrutiny);
    }
}

fn report_missing(report: &mut Report<'_>, field: &Field<'_>) {
    let problem = field.problem(
        codes::MISSING_FIELD,
        format!("the key `{}` is required", field.key()),
    );
    match (report.kind, field.path.as_str()) {
        (Kind::Workflow, path) if path.ends_with(".function.type") => {}
        (Kind::Package, "spec.environment.namespace") if report.setting == Setting::Lone => {
            report.doubt(problem.with_help(
                "add it; without it the Package is admitted only if the webhook fills it in",
            ));
        }
        (Kind::CanaryConfig, "status") => {
            report.refuse_whole(problem.with_help("add `status: {status: pending}`"))
        }
        _ => report.refuse_whole(problem),
    }
}

fn check_scalar(report: &mut Report<'_>, field: &Field<'_>, shape: &Shape) {
    let (text, integer) = (field.value.as_str(), field.integer());
    let (is_admitted, expected) = match shape {
        Shape::Any => return,
        Shape::Boolean => (field.value.is_boolean(), "true or false"),
        Shape::Integer | Shape::Integer32 => (integer.is_some(), "a whole number"),
        Shape::IntegerOrText => (
            integer.is_some() || text.is_some(),
            "a whole number or text",
        ),
        Shape::Text | Shape::Duration => (text.is_some(), "text"),
        Shape::Time => (
            text.is_some_and(is_time),
            "a time such as 2026-01-31T12:00:00Z",
        ),
        Shape::Quantity => (
            integer.is_some() || text.and_then(parse_quantity).is_some(),
            "a quantity such as 128Mi or 500m",
        ),
        Shape::Base64 => return check_literal(report, field),
        Shape::List(..) => (false, "a list"),
        Shape::Map(_) | Shape::Object(_) => (false, "a map"),
    };
    if is_admitted {
        return check_decodable(report, field, shape);
    }
    let wants_quotes = matches!(
        (shape, field.value),
        (
            Shape::Text | Shape::Duration | Shape::Quantity,
            Value::Number(_)
        ) | (Shape::Text, Value::Bool(_))
    );
    let mut problem = field.must(codes::WRONG_TYPE, &format!("be {expected}"));
    problem.help = wants_quotes.then(|| "put the value in quotes".into());
    report.refuse_whole(problem);
}

/// The schema lets through some values that Fission's Go code then cannot read.
fn check_decodable(report: &mut Report<'_>, field: &Field<'_>, shape: &Shape) {
    let problem = match shape {
        Shape::Integer32 | Shape::IntegerOrText if i32::try_from(field.number()).is_err() => {
            field.must(codes::OUT_OF_RANGE, "fit in 32 bits")
        }
        Shape::Duration if field.duration().is_none() => field
            .must(codes::WRONG_TYPE, "be a duration such as 90s or 1h30m")
            .with_help("use the units ms, s, m and h; there are no days"),
        _ => return,
    };
    if report.has_webhook() {
        report.refuse_whole(problem)
    } else {
        report.broken(problem)
    }
}

/// Never quotes the value, which is the user's code.
fn check_literal(report: &mut Report<'_>, field: &Field<'_>) {
    let is_byte = |item: &Value| item.as_u64().is_some_and(|number| number <= u8::MAX.into());
    let problem = field
        .problem(
            codes::WRONG_TYPE,
            "`literal` must be padded base64 on one line, and not empty",
        )
        .with_help("write what `base64 -w0 FILE` prints");
    match field.value {
        Value::String(text) if base64_size(text).is_some() => {}
        Value::Array(items) if items.iter().all(is_byte) => report.add(Verdict::Doubtful, problem),
        _ => report.refuse_whole(problem),
    }
}

fn check_distinct(report: &mut Report<'_>, list: &Field<'_>, distinct: Distinct) {
    let mut seen = HashSet::new();
    for item in list.items() {
        let part = |&key: &&str| match (key, item.at(key)) {
            ("protocol", absent) if !absent.is_present() => "\"TCP\"".to_owned(),
            ("name", absent) if !absent.is_present() => "\"\"".to_owned(),
            (_, field) => field.value.to_string(),
        };
        let identity = match distinct.keys {
            [] => item.value.to_string(),
            keys => keys.iter().map(part).collect::<Vec<_>>().join(" "),
        };
        if let Some(repeated) = seen.replace(identity) {
            report.refuse(item.problem(
                codes::REPEATED_ITEM,
                format!("`{}` lists {repeated} twice", list.key()),
            ));
        }
    }
}
