//! `summary.csv`: a row for each case.

use std::io::Write;

use super::{
    case::Receipt,
    folder::{Folder, SUMMARY},
    study::Study,
};
use crate::base::{error::Result, format::printable};

const COLUMNS: [&str; 10] =
    ["case", "file", "name", "kind", "status", "objective", "unit", "verdict", "seconds", "message"];

pub fn write(study: &Study, folder: &Folder, details: &[String]) -> Result<()> {
    let varied = study.varied_keys();
    folder.publish(SUMMARY, |out| {
        // Without a byte-order mark, Excel reads UTF-8 as the local code page.
        out.write_all("\u{feff}".as_bytes())?;
        let mut table = csv::Writer::from_writer(out);
        let heading = COLUMNS.map(String::from).into_iter().chain(varied.iter().map(|key| format!("vary.{key}")));
        table.write_record(heading.chain(details.iter().cloned()).map(|text| spreadsheet_safe(&text)))?;
        for case in (0..study.cases()).map(|number| study.case(number)) {
            let row = Receipt::read(folder, &case.name)?.row;
            let objective = row.objective.map(|value| value.to_string()).unwrap_or_default();
            let (file, seconds) = (case.source.path.display().to_string(), format!("{:.6}", row.seconds));
            let cells = [
                case.name.clone(),
                file,
                row.name,
                row.kind,
                row.status,
                objective,
                row.unit,
                row.verdict,
                seconds,
                row.message,
            ];
            let settings = varied.iter().map(|key| case.setting(key).unwrap_or_default());
            let mut own = row.details.unwrap_or_default();
            let details = details.iter().map(|column| own.swap_remove(column).unwrap_or_default());
            table.write_record(cells.into_iter().chain(settings).chain(details).map(|text| spreadsheet_safe(&text)))?;
        }
        table.flush()
    })
}

/// Text that a spreadsheet will not take for a formula. A number stays a number.
fn spreadsheet_safe(text: &str) -> String {
    let text = printable(text);
    let is_number = text.parse::<f64>().is_ok_and(f64::is_finite);
    if text.trim_start().starts_with(['=', '+', '-', '@']) && !is_number { format!("'{text}") } else { text }
}
