//! A scheme as declarations to paste into a program.

use itertools::Itertools;

use super::problem::{Order, Problem, Scheme};
use crate::{input::ElementType, report::Code};

/// The keywords of C and Python, and the names that the declarations use themselves. Fortran reserves no words.
const RESERVED: &str = "alignas alignof and as assert async auto await bool break case char class complex const constexpr \
    continue def default del do double elif else enum except extern false finally float for from global goto i if import \
    in inline int is lambda long none nonlocal not np nullptr or padded pass raise register restrict return short signed \
    sizeof start static struct switch true try typedef typeof union unsigned void volatile while with yield \
    errno linux null unix";

/// One array in the allocation.
struct Member {
    name: String,
    offset: u64,
    /// The name of a filler after it, and the bytes from its end to the start of the next array.
    filler: Option<(String, u64)>,
}

pub fn all(problem: &Problem, scheme: &Scheme) -> Vec<Code> {
    let array_bytes = scheme.shape.iter().product::<u64>() * problem.dtype.itemsize();
    let members = members(problem, scheme, array_bytes);
    let end = members.last().map_or(0, |last| last.offset) + array_bytes;
    let fastest_first = problem.axes_fastest_first().into_iter().map(|axis| scheme.shape[axis]).collect_vec();
    vec![
        Code { language: "C", text: c(problem, &fastest_first, &members) },
        Code { language: "Fortran", text: fortran(problem, &fastest_first, &members) },
        Code { language: "NumPy", text: numpy(problem, scheme, end, &members) },
    ]
}

fn members(problem: &Problem, scheme: &Scheme, array_bytes: u64) -> Vec<Member> {
    let mut taken = RESERVED.split(' ').map(String::from).collect_vec();
    let names = problem.arrays.iter().map(|array| identifier(&array.name, &mut taken)).collect_vec();
    let mut members = Vec::new();
    let mut offset = 0;
    for (array, name) in names.into_iter().enumerate() {
        let spacing = array_bytes.next_multiple_of(problem.cache.line.0) + scheme.gap_after(array);
        let has_filler = array + 1 < problem.arrays.len() && spacing > array_bytes;
        let filler = has_filler.then(|| (identifier(&format!("gap{}", array + 1), &mut taken), spacing - array_bytes));
        members.push(Member { name, offset, filler });
        offset += spacing;
    }
    members
}

/// A name like `wanted` that all three languages take, and that differs from those `taken` by more than its case.
fn identifier(wanted: &str, taken: &mut Vec<String>) -> String {
    let mut stem = wanted.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if !stem.starts_with(|c: char| c.is_ascii_alphabetic()) {
        stem.insert(0, 'a');
    }
    let mut name = stem.clone();
    let mut number = 0;
    while taken.contains(&name.to_ascii_lowercase()) {
        number += 1;
        name = format!("{stem}{number}");
    }
    taken.push(name.to_ascii_lowercase());
    name
}

fn c(problem: &Problem, fastest_first: &[u64], members: &[Member]) -> String {
    let element = match problem.dtype {
        ElementType::Bool => "_Bool".into(),
        ElementType::Float16 => "_Float16".into(),
        ElementType::Float32 => "float".into(),
        ElementType::Float64 => "double".into(),
        ElementType::Complex64 => "float _Complex".into(),
        ElementType::Complex128 => "double _Complex".into(),
        integer => format!("{}_t", numpy_name(integer)),
    };
    let dimensions = fastest_first.iter().rev().map(|length| format!("[{length}]")).join("");
    let mut lines = vec![format!("static _Alignas({}) struct {{", problem.cache.line.0)];
    for Member { name, filler, .. } in members {
        lines.push(format!("    {element} {name}{dimensions};"));
        lines.extend(filler.iter().map(|(name, bytes)| format!("    char {name}[{bytes}];")));
    }
    lines.push("} padded;".into());
    lines.join("\n")
}

fn fortran(problem: &Problem, fastest_first: &[u64], members: &[Member]) -> String {
    let itemsize = problem.dtype.itemsize();
    let element = match problem.dtype {
        ElementType::Bool => "logical(1)".into(),
        ElementType::Float16 | ElementType::Float32 | ElementType::Float64 => format!("real({itemsize})"),
        ElementType::Complex64 | ElementType::Complex128 => format!("complex({})", itemsize / 2),
        _ => format!("integer({itemsize})"),
    };
    // Statements that name one common block continue it, which keeps each line short.
    let declare = |name, dimensions| format!("{element} :: {name}({dimensions}); common /padded/ {name}");
    let mut lines = Vec::new();
    for Member { name, filler, .. } in members {
        lines.push(declare(name, fastest_first.iter().join(", ")));
        lines.extend(filler.iter().map(|(name, bytes)| declare(name, (bytes / itemsize).to_string())));
    }
    lines.join("\n")
}

fn numpy(problem: &Problem, scheme: &Scheme, end: u64, members: &[Member]) -> String {
    let (line, dtype) = (problem.cache.line.0, numpy_name(problem.dtype));
    let order = if problem.order == Order::F { ", order=\"F\"" } else { "" };
    let (shape, unpadded) = (&scheme.shape, problem.shape.iter().map(|length| format!(":{length}")).join(", "));
    let mut lines =
        vec![format!("padded = np.zeros({end} + {line}, np.uint8)"), format!("start = -padded.ctypes.data % {line}")];
    for Member { name, offset, .. } in members {
        lines.push(format!("{name} = np.ndarray({shape:?}, np.{dtype}, padded, start + {offset}{order})[{unpadded}]"));
    }
    lines.join("\n")
}

fn numpy_name(dtype: ElementType) -> String {
    match dtype {
        ElementType::Bool => "bool_".into(),
        // None of the three languages has a standard name for it, so it is declared as its bits.
        ElementType::Bfloat16 => "uint16".into(),
        _ => format!("{dtype:?}").to_ascii_lowercase(),
    }
}
