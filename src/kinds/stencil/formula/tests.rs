//! What formulas mean, and how bad ones are refused.

use rstest::rstest;
use serde_json::json;

use super::super::problem::Problem;
use crate::{base::error::Result, input::Document};

fn read(formula: &str) -> Result<Problem> {
    let array = |shape: &[u64]| json!({"shape": shape, "dtype": "float32"});
    let problem = json!({
        "kind": "stencil", "fields": {"u": array(&[9, 8]), "v": array(&[9, 8]), "mask": array(&[8])},
        "constants": {"dt": 0.5, "w": [[1, 2, 1]]}, "kernel": {"formula": formula}, "steps": 2, "memory": "1 GiB",
    });
    Problem::read(&Document::from_text("test", &problem.to_string())?)
}

#[rstest]
#[case("u = q", "line 1, column 5: unknown name `q`; the names here are u, v, mask, dt, w")]
#[case("u = a\na = v", "line 1, column 5: `a` is read before it is set")]
#[case("# first\n\nu = (v +\n  u[1])", "line 4, column 4: expected an offset for each axis, which is 2, found 1")]
#[case("u = u[0.5, 0]", "column 7: an offset must be a whole number")]
#[case("u = u[v, 0]", "an offset must be a whole number")]
#[case("u = u[40000, 0]", "past the limit of 32768")]
#[case("mask = u", "line 1, column 1: `mask` is smaller than the other fields")]
#[case("dt = 1", "`dt` is a constant")]
#[case("u = w", "`w` is a list")]
#[case("u[0, 0] = 1", "use `where`")]
#[case("u + 1\nv = u", "only the last line")]
#[case("u = v\n- u", "line 2, column 1: a line cannot begin with a sign")]
#[case("u > 1 & v < 2", "cannot be chained")]
#[case("u ^ 2", "column 3: `^` has no meaning in a formula; a power is `**`")]
#[case("2u", "a product needs `*`")]
#[case("np.sqrt(u)", "write `sqrt(...)`")]
#[case("max(u, v)", "use `maximum`")]
#[case("where(u, v)", "takes 3 arguments, not 2")]
#[case("open(u)", "unknown function `open`")]
#[case("mean(u)", "column 1: `size` of `mean`: this option is missing")]
#[case("mean(u, sigma=2)", "column 9: `sigma` of `mean`: `mean` has no such option")]
#[case("mean(u, size=2.5)", "`size` of `mean`")]
#[case("mean(u, size=3, size=3)", "given twice")]
#[case("mean(u, size=v + 1)", "the same at every point")]
#[case("mean(u, size={time: 3})", "no dimension names")]
#[case("median(u, size=300)", "past the limit of 65536 points")]
#[case("median(u, footprint=[[0]])", "holds no point")]
#[case("percentile(u, q=101, size=3)", "from 0 to 100")]
#[case("laplace(u, skipna=True)", "negative weights")]
#[case("index(2)", "no axis 2")]
#[case("a = u", "assigns no field")]
#[case("(u", "expected `)`, found the end of the formula")]
#[case(" # nothing", "empty")]
fn a_bad_formula_is_refused_with_its_place(#[case] formula: &str, #[case] cause: &str) {
    let message = read(formula).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

#[rstest]
#[case::nesting("(".repeat(100), "limit of 64 levels")]
#[case::signs("-".repeat(60_000), "limit of 64 levels")]
#[case::options(format!("mean(u, size={}", "[".repeat(100)), "limit of 64 levels")]
#[case::length("u+".repeat(40_000), "limit of 64 KiB")]
#[case::stages(format!("u{}", "[1,0]".repeat(300)), "limit of 256 stages")]
#[case::a_long_sum(format!("u{}", "+u".repeat(30_000)), "limit of 256 stages")]
#[case::windows("u = mean(u, size=65537)\n".repeat(9), "limit of 1048576 points")]
fn a_formula_past_a_limit_is_refused(#[case] formula: String, #[case] cause: &str) {
    let message = read(&formula).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

#[rstest]
#[case("u = -v**2", "u = -(v**2)")]
#[case("u = 2**-1 * v", "u = dt * v")]
#[case("u = 2**3**2 * v", "u = 512 * v")]
#[case("u = v < u | v & u + 1", "u = v < (u | (v & (u + 1)))")]
#[case("u -= v / 2 * 3", "u = u - ((v / 2) * 3)")]
#[case("\r\nu = v + \\\r\n\t1_000. # plus\r\n;", "u\u{a0}= v + 1e+3")]
#[case("u = correlate(v, weights=w)", "u = correlate(v, weights=[(1, 2 * 1, (1))],)")]
#[case("n = 3; u = mean(v, size={-1: n}, skipna=True)", "u = mean(v, size=[1, 3], skipna=true, align='center')")]
#[case("u = max(v, footprint=ball(1))", "u = max(v, footprint=[[0, 1, 0], [1, 1, 1], [0, 1, 0]])")]
#[case("unused = median(u, size=9); u = v", "u = v[0, 0]")]
fn these_are_the_same(#[case] one: &str, #[case] other: &str) {
    let stages = |formula| format!("{:?}", read(formula).unwrap().program.nodes);
    assert_eq!(stages(one), stages(other));
}

#[rstest]
#[case::arithmetic_is_one_stage("a = u[1,0] + u[0,1]; u = dt * a - v", 1, [true, false])]
#[case::a_shifted_temporary("a = u + 1; u = a[1,0]", 2, [true, false])]
#[case::a_swap("a = u; u = v; v = a", 2, [true, true])]
#[case::a_field_that_is_never_read("u = v + mask", 1, [false, false])]
fn only_what_is_needed_is_stored_or_carried(#[case] formula: &str, #[case] stages: usize, #[case] carried: [bool; 2]) {
    let program = read(formula).unwrap().program;
    assert_eq!((program.nodes.len(), [0, 1].map(|field| program.carried[field].is_some())), (stages, carried));
}

/// Mutates good formulas piece by piece. Each result is a program or an error that says where.
#[test]
fn no_formula_makes_the_parser_panic() {
    const GOOD: [&str; 3] = [
        "a = 2 * u - v [ 1 , 0 ] \n u = where ( index ( 0 ) == 0 , step , a ) ** 2",
        "median ( u , footprint = ball ( [ 1 , 2 ] ) , skipna = true ) - gaussian ( v , sigma = { 0 : dt } , order = 1 )",
        "v += std ( ~ mask , size = ( 2 , 3 ) , align = 'trailing' ) ; u = correlate ( u , weights = w )",
    ];
    let odd = ["", "é", "\"", "\\", "#", "1e999", "nan", "-", ".", "\0", "0", "1e-320", "\\\n", "percentile", "q"];
    let pieces: Vec<_> = GOOD.iter().flat_map(|formula| formula.split(' ')).chain(odd).collect();
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(0), 0);
    for _ in 0..std::env::var("OUTCORE_MUTATIONS").map_or(1500, |count| count.parse().unwrap()) {
        let mut own: Vec<_> = random.choice(GOOD).unwrap().split(' ').collect();
        for _ in 0..random.usize(1..=2) {
            let at = random.usize(..own.len());
            own.splice(at..at + random.usize(..2), [pieces[random.usize(..pieces.len())]]);
        }
        let formula = own.join(if random.bool() { " " } else { "" });
        match read(&formula).map_err(|error| error.to_string()) {
            Ok(_) => accepted += 1,
            Err(why) => {
                assert!([", column ", "assigns no field", "is empty"].iter().any(|part| why.contains(part)), "{why}")
            }
        }
    }
    assert!(accepted > 20, "{accepted}");
}
