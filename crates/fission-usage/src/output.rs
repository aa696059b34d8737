//! A report as a table, as CSV and as a workbook.

use std::fmt;

use fission_types::{Error, ErrorKind, Result};
use rust_decimal::Decimal;
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};

use crate::row::to_float;
use crate::{Report, Row};

const ROUNDING: &str = "Each amount is rounded once, with a half going up. A GB is 2^30 bytes.";
/// The columns that a table leaves out, to fit a terminal.
const NOT_IN_TABLE: [&str; 5] = ["memory_bytes", "gap_seconds", "currency", "from", "to"];
const TABLE_DECIMALS: u32 = 6;

enum Cell<'a> {
    Text(&'a str),
    Number(Decimal),
}

type Line<'a> = [(&'static str, Option<Cell<'a>>); 16];

impl Report {
    /// The rows as CSV, with a header line. Text that a spreadsheet would run as a formula is prefixed with `'`.
    ///
    /// # Errors
    ///
    /// `Other` if the CSV writer fails, which is not expected.
    pub fn to_csv(&self) -> Result<Vec<u8>> {
        let write = || -> csv::Result<_> {
            let mut csv = csv::Writer::from_writer(Vec::new());
            csv.write_record(self.headings())?;
            for row in &self.rows {
                csv.write_record(self.line(row).map(|(_, cell)| match cell {
                    Some(Cell::Text(text)) if is_formula(text) => format!("'{text}"),
                    Some(Cell::Text(text)) => text.to_owned(),
                    Some(Cell::Number(number)) => number.to_string(),
                    None => String::new(),
                }))?;
            }
            Ok(csv.into_inner().map_err(|error| error.into_error())?)
        };
        write().map_err(|error| Error::new(ErrorKind::Other, "cannot make CSV").with_source(error))
    }

    /// An Excel workbook, with the sheets `Usage`, `Tenants` and `Notes`. It holds no formula.
    ///
    /// # Errors
    ///
    /// `LimitExceeded` if there are more rows than a sheet can hold.
    pub fn to_xlsx(&self) -> Result<Vec<u8>> {
        let write = || {
            let mut workbook = Workbook::new();
            self.fill(workbook.add_worksheet().set_name("Usage")?, &self.rows)?;
            self.fill(workbook.add_worksheet().set_name("Tenants")?, &self.tenants)?;
            let about = [self.title(), ROUNDING.to_owned()].into_iter();
            let about = about.chain(self.gaps.iter().map(ToString::to_string));
            let about = about.chain(self.notes.iter().map(ToString::to_string));
            workbook
                .add_worksheet()
                .set_name("Notes")?
                .write_column(0, 0, about)?;
            workbook.save_to_buffer()
        };
        write().map_err(|error| {
            Error::new(
                ErrorKind::LimitExceeded,
                "the report does not fit in a workbook",
            )
            .with_source(error)
        })
    }

    fn fill(&self, sheet: &mut Worksheet, rows: &[Row]) -> Result<(), XlsxError> {
        sheet.write_row_with_format(0, 0, self.headings(), &Format::new().set_bold())?;
        // With this format a name stays text even after someone edits its cell.
        let as_text = Format::new().set_num_format("@");
        for (row, y) in rows.iter().zip(1..) {
            for ((_, cell), x) in self.line(row).into_iter().zip(0..) {
                match cell {
                    Some(Cell::Text(text)) => {
                        sheet.write_string_with_format(y, x, text, &as_text)?
                    }
                    Some(Cell::Number(number)) => sheet.write_number(y, x, to_float(number))?,
                    None => continue,
                };
            }
        }
        sheet.set_freeze_panes(1, 0)?.autofit();
        Ok(())
    }

    fn headings(&self) -> [&'static str; 16] {
        self.line(&Row::default()).map(|(heading, _)| heading)
    }

    fn line<'a>(&'a self, row: &'a Row) -> Line<'a> {
        let text = |text: Option<&'a str>| text.map(Cell::Text);
        let number = |number: Option<Decimal>| number.map(|it| Cell::Number(it.normalize()));
        [
            ("namespace", text(Some(&row.namespace))),
            ("function", text(row.function.as_deref())),
            ("period", text(row.period.as_deref())),
            ("calls", number(Some(row.calls.into()))),
            ("errors", number(Some(row.errors.into()))),
            ("seconds", number(Some(row.seconds))),
            ("memory_bytes", number(row.memory_bytes.map(Into::into))),
            (
                "memory_source",
                text(row.memory_source.map(|it| it.as_str())),
            ),
            ("gb_seconds", number(row.gb_seconds)),
            ("cpu_seconds", number(row.cpu_seconds)),
            ("gap_seconds", number(Some(row.gap_seconds))),
            ("cost", number(row.cost)),
            ("amount", row.amount.map(Cell::Number)),
            ("currency", text(self.currency.as_deref())),
            ("from", text(Some(&self.from))),
            ("to", text(Some(&self.to))),
        ]
    }

    fn title(&self) -> String {
        let currency = self.currency.iter().map(|code| format!(", in {code}"));
        let (from, to, zone) = (&self.from, &self.to, &self.time_zone);
        format!(
            "Usage from {from} to {to} ({zone}){}",
            String::from_iter(currency)
        )
    }

    /// A column that is empty in every row is left out.
    fn table(&self, formatter: &mut fmt::Formatter<'_>, rows: &[Row]) -> fmt::Result {
        let cells = Vec::from_iter(rows.iter().map(|row| self.line(row)));
        let mut lines = vec![String::new(); rows.len() + 1];
        for (x, heading) in self.headings().into_iter().enumerate() {
            let column = cells.iter().map(|line| line[x].1.as_ref());
            let sample = column.clone().flatten().next();
            let Some(sample) = sample.filter(|_| !NOT_IN_TABLE.contains(&heading)) else {
                continue;
            };
            let scales = column.clone().flatten().map(|cell| match cell {
                Cell::Number(number) => number.scale(),
                Cell::Text(_) => 0,
            });
            let decimals = scales.max().unwrap_or(0).min(TABLE_DECIMALS);
            let texts = column.map(|cell| match cell {
                Some(Cell::Text(text)) => format!("{:.253}", text.escape_debug().to_string()),
                Some(Cell::Number(it)) => {
                    format!("{:.*}", decimals as usize, it.round_dp(decimals))
                }
                None => "-".to_owned(),
            });
            let heading = heading.replace('_', " ").to_uppercase();
            let texts = Vec::from_iter([heading].into_iter().chain(texts));
            let width = texts.iter().map(|it| it.chars().count()).max().unwrap_or(0);
            for (line, text) in lines.iter_mut().zip(texts) {
                *line += &match sample {
                    Cell::Text(_) => format!("{text:<width$}  "),
                    Cell::Number(_) => format!("{text:>width$}  "),
                };
            }
        }
        write!(
            formatter,
            "\n\n{}",
            Vec::from_iter(lines.iter().map(|it| it.trim_end())).join("\n")
        )
    }
}

/// A table of the rows and, with prices, of what each tenant owes. It gives the number of gaps, and omits the notes.
impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.title())?;
        if !self.gaps.is_empty() {
            write!(
                formatter,
                "\nCalls may be missing. Gaps in the data: {}",
                self.gaps.len()
            )?;
        }
        if self.rows.is_empty() {
            return formatter.write_str("\n\nNo calls were recorded.");
        }
        self.table(formatter, &self.rows)?;
        let has_amounts = |rows: &[Row]| rows.iter().any(|row| row.amount.is_some());
        if has_amounts(&self.tenants) && !has_amounts(&self.rows) {
            self.table(formatter, &self.tenants)?;
        }
        Ok(())
    }
}

fn is_formula(text: &str) -> bool {
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}
