//! Writes a program in the part of the CPLEX LP format that both CBC and GLPK read.

use std::{
    collections::{HashMap, HashSet},
    io::{self, Write},
};

use good_lp::IntoAffineExpression;
use itertools::Itertools;

use super::program::{Expression, Program, Relation, Variable};
use crate::base::format::shorten;

/// GLPK takes no constant in the objective and no row without a variable, so this one is held at 1.
const ONE: &str = "one";
/// CBC takes 100 characters, and a repeated name needs room for its number.
const MAX_NAME: usize = 80;
const MAX_COMMENT: usize = 200;
const TERMS_PER_LINE: usize = 4;
/// Words that a reader could take for the start of a section, or for a bound.
const KEYWORDS: &str = "bin binaries binary bound bounds end free gen general generals inf infinity int integer \
    integers max maximize maximum min minimize minimum nan semi semis sos st subject such";

/// Writes `program`. Names and comments are reduced to characters that have no meaning in the format.
pub fn write(program: &Program, out: &mut impl Write) -> io::Result<()> {
    let mut names = Names::default();
    let [objective_row, one_row] = ["objective", ONE].map(|name| names.claim(name));
    let columns: Columns = program
        .variables()
        .enumerate()
        .map(|(i, (variable, about))| (variable, (i, names.claim(about.get_name()))))
        .collect();

    for comment in &program.comments {
        let printable = |c: char| if c == ' ' || c.is_ascii_graphic() { c } else { '?' };
        writeln!(out, "\\ {}", comment.chars().take(MAX_COMMENT).map(printable).collect::<String>())?;
    }
    let mut objective = terms(&program.objective, &columns);
    // CBC warns of a variable that stands in no row.
    let sums = program.rows.iter().map(|row| &row.excess).chain([&program.objective]);
    let used: HashSet<_> = sums.flat_map(nonzeros).map(|(variable, _)| variable).collect();
    let unused = program.variables().filter(|(variable, _)| !used.contains(variable));
    objective.extend(unused.map(|(variable, _)| term(0.0, &columns[&variable].1)));
    objective.push(term(program.objective.constant(), ONE));
    writeln!(out, "Minimize\n {objective_row}: {}", lines(&objective))?;

    writeln!(out, "Subject To\n {one_row}: {ONE} = 1")?;
    let mut row_names = Names(HashSet::from([objective_row, one_row]), HashMap::new());
    for row in &program.rows {
        let terms = terms(&row.excess, &columns);
        let left = if terms.is_empty() { term(0.0, ONE) } else { lines(&terms) };
        let relation = match row.relation {
            Relation::AtMost => "<=",
            Relation::AtLeast => ">=",
            Relation::Equal => "=",
        };
        writeln!(out, " {}: {left} {relation} {}", row_names.claim(&row.name), number(0.0 - row.excess.constant()))?;
    }

    writeln!(out, "Bounds")?;
    for (variable, about) in program.variables() {
        writeln!(out, " {} <= {} <= {}", number(about.get_min()), columns[&variable].1, number(about.get_max()))?;
    }
    if program.variables().any(|(_, about)| about.is_integer()) {
        writeln!(out, "Generals")?;
    }
    for (variable, _) in program.variables().filter(|(_, about)| about.is_integer()) {
        writeln!(out, " {}", columns[&variable].1)?;
    }
    writeln!(out, "End")
}

/// Each variable's place in the program, and its name in the file.
type Columns = HashMap<Variable, (usize, String)>;

/// The names in use, and how many times each was asked for again.
#[derive(Default)]
struct Names(HashSet<String>, HashMap<String, u64>);

impl Names {
    /// A name like `wanted` that is legal and not yet in use.
    fn claim(&mut self, wanted: &str) -> String {
        let Self(used, repeats) = self;
        let legal = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let mut stem: String = shorten(wanted, MAX_NAME - 1).chars().map(legal).collect();
        let is_keyword = KEYWORDS.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(&stem));
        if is_keyword || !stem.starts_with(|c: char| c.is_ascii_alphabetic()) {
            stem.insert(0, '_');
        }
        let mut name = stem.clone();
        while !used.insert(name.clone()) {
            let count = repeats.entry(stem.clone()).or_insert(1);
            *count += 1;
            name = format!("{stem}.{count}");
        }
        name
    }
}

fn nonzeros(sum: &Expression) -> impl Iterator<Item = (Variable, f64)> {
    sum.linear_coefficients().filter(|&(_, coefficient)| coefficient != 0.0)
}

fn terms(sum: &Expression, columns: &Columns) -> Vec<String> {
    nonzeros(sum)
        .map(|(variable, coefficient)| (&columns[&variable], coefficient))
        .sorted_by_key(|((place, _), _)| *place)
        .map(|((_, name), coefficient)| term(coefficient, name))
        .collect()
}

fn term(coefficient: f64, name: &str) -> String {
    let sign = if coefficient < 0.0 { '-' } else { '+' };
    if coefficient.abs() == 1.0 {
        format!("{sign} {name}")
    } else {
        format!("{sign} {} {name}", number(coefficient.abs()))
    }
}

fn lines(terms: &[String]) -> String {
    terms.chunks(TERMS_PER_LINE).map(|line| line.join(" ")).join("\n   ")
}

/// The shortest text that reads back as `value`.
fn number(value: f64) -> String {
    // GLPK wants a sign on an infinite bound.
    if value.is_infinite() { format!("{value:+}") } else { format!("{value:?}").trim_end_matches(".0").to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(program: &Program) -> String {
        let mut out = Vec::new();
        write(program, &mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn the_constant_and_every_kind_of_bound_are_written() {
        let mut program = Program::default();
        let (x, y) = (program.binary("x"), program.real("y", f64::NEG_INFINITY, f64::INFINITY));
        program.at_least("floor", y + 1, 2.5e-7 * x);
        program.at_most("empty", 1, 2);
        program.minimise(y - 2 * x - 6);
        let expected = "Minimize\n objective: - 2 x + y - 6 one\nSubject To\n one: one = 1\n \
            floor: - 2.5e-7 x + y >= -1\n empty: + 0 one <= 1\n\
            Bounds\n 0 <= x <= 1\n -inf <= y <= +inf\nGenerals\n x\nEnd\n";
        assert_eq!(text(&program), expected);
    }

    #[test]
    fn names_become_legal_and_distinct() {
        let mut names = Names::default();
        let claimed = ["a b", "a:b", "a\nb", "End", "2e5", "", "größe"].map(|name| names.claim(name));
        assert_eq!(claimed, ["a_b", "a_b.2", "a_b.3", "_End", "_2e5", "_", "gr__e"]);
        assert_eq!(names.claim(&"x".repeat(500)).len(), MAX_NAME);
    }

    #[test]
    fn a_comment_stays_on_its_line() {
        let mut program = Program::default();
        program.comment("mine\r\nEnd\u{1b}");
        assert!(text(&program).starts_with("\\ mine??End?\nMinimize\n"));
    }
}
