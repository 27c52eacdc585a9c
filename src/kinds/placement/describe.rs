//! A scheme in words and pictures.

use itertools::Itertools;

use super::{
    problem::{Problem, Scheme},
    replay::{self, Run},
};
use crate::{
    base::{
        exact::{PICOS_PER_SECOND, Picos},
        format::{self, percent, plural},
    },
    report::{Figure, Line, Plot},
};

const PROCESSORS_SHOWN: usize = 12;
const BARS_SHOWN: usize = 64;
/// Characters of task names for a processor, and for the critical chain.
const LIST_WIDTH: usize = 64;
const CHAIN_WIDTH: usize = 160;
const NAME_WIDTH: usize = 28;

pub fn summary(problem: &Problem, scheme: &Scheme) -> Vec<Line> {
    let run = replay::unlogged(problem, scheme);
    let used = scheme.order.iter().enumerate().filter(|(_, tasks)| !tasks.is_empty()).collect_vec();
    let machines = problem.machines();
    let mut heading = format!(
        "{} on {} of {}",
        plural(scheme.order.iter().flatten().unique().count() as u64, "task"),
        used.len(),
        plural(problem.processors() as u64, "processor")
    );
    if let Some(run) = run.as_ref().filter(|_| machines > 1) {
        let edges = plural(problem.graph.edges.len() as u64, "edge");
        heading += &format!(", with {} of {edges} between machines", run.messages);
    }
    let mut lines = vec![Line::new("scheme", heading)];

    // The more processors there are, the fewer lines each gets.
    let width = LIST_WIDTH * (PROCESSORS_SHOWN / used.len().max(1)).clamp(1, 3);
    let busy = run.as_ref().filter(|run| run.makespan() > 0).map(|run| (busy_times(problem, run), run.makespan()));
    for &(processor, tasks) in used.iter().take(PROCESSORS_SHOWN) {
        let machine = (1 < machines && machines < problem.processors())
            .then(|| format!("machine {}", problem.machine_of[processor]));
        let share = busy.as_ref().map(|(busy, all)| format!("busy {}", percent(busy[processor] as f64 / *all as f64)));
        let notes = machine.into_iter().chain(share).join(", ");
        let notes = if notes.is_empty() { notes } else { format!(" ({notes})") };
        let names = tasks
            .iter()
            .filter_map(|name| problem.graph.find(name).ok())
            .map(|task| problem.graph.label(task))
            .collect_vec();
        lines.push(Line::new(format!("processor {processor}"), abridged(&names, ", ", width) + &notes));
    }
    if let Some(more @ 1..) = used.len().checked_sub(PROCESSORS_SHOWN) {
        lines.push(Line::new("", format!("and {}", plural(more as u64, "more processor"))));
    }
    if let Some(peak) = run.as_ref().and_then(|run| run.peak_memory) {
        let [peak, limit] = [peak as f64, problem.memory as f64].map(format::bytes);
        lines.push(Line::new("memory", format!("at most {peak} of a machine's {limit}")));
    }
    lines.extend(run.iter().flat_map(|run| chain_lines(problem, run)));
    lines
}

/// The task that ends last, the task that held it back, and so on, from the first to the last.
fn critical_chain(run: &Run) -> Vec<usize> {
    let mut holds_back = vec![false; run.tasks.len()];
    run.tasks.iter().filter_map(|ran| ran.held_by).for_each(|task| holds_back[task] = true);
    let last = (0..run.tasks.len()).max_by_key(|&task| (run.tasks[task].during.end, !holds_back[task]));
    let mut chain = std::iter::successors(last, |&task| run.tasks[task].held_by).collect_vec();
    chain.reverse();
    chain
}

/// How a chain's time divides: its first task's stated start, its tasks, and the messages between them.
fn chain_times(run: &Run, chain: &[usize]) -> [(&'static str, Picos); 3] {
    let spans = chain.iter().map(|&task| &run.tasks[task].during);
    [
        ("work", spans.clone().map(|span| span.end - span.start).sum()),
        ("messages", spans.clone().tuple_windows().map(|(before, after)| after.start - before.end).sum()),
        ("waiting for a stated start", spans.map(|span| span.start).next().unwrap_or(0)),
    ]
}

fn chain_lines(problem: &Problem, run: &Run) -> Vec<Line> {
    let chain = critical_chain(run);
    let names = chain.iter().map(|&task| problem.graph.label(task)).collect_vec();
    let parts = chain_times(run, &chain).into_iter().filter(|&(_, time)| time > 0);
    let parts = parts.map(|(part, time)| format!("{} of {part}", format::duration(in_seconds(time)))).join(", ");
    let lines = [Line::new("critical chain", abridged(&names, " → ", CHAIN_WIDTH)), Line::new("", parts)];
    lines.into_iter().filter(|line| !line.text.is_empty()).collect()
}

/// As many of the first names as fit in about `width` characters, and the last.
fn abridged(names: &[&str], separator: &str, width: usize) -> String {
    let short = |name: &&str| if names.len() > 1 { format::shorten(name, NAME_WIDTH) } else { (*name).to_owned() };
    let mut used = 0;
    let fits = |name: &String| {
        used += name.chars().count() + separator.chars().count();
        used <= width
    };
    let mut shown = names.iter().map(short).take_while(fits).collect_vec();
    if shown.len() < names.len() {
        // The count and the last name need room too.
        shown.truncate((shown.len() * 2 / 3).max(1).min(names.len().saturating_sub(3)));
        let hidden = names.len() - shown.len() - 1;
        shown.extend((hidden > 0).then(|| format!("… {hidden} more …")));
        shown.extend(names.last().map(short));
    }
    shown.join(separator)
}

pub fn figures(problem: &Problem, scheme: &Scheme) -> Vec<Figure> {
    let Some(run) = replay::unlogged(problem, scheme) else { return Vec::new() };
    let figure = |title: &str, bars| Figure { title: title.into(), plot: Plot::Bars { unit: "seconds", bars } };
    let parts = chain_times(&run, &critical_chain(&run)).into_iter().filter(|&(_, time)| time > 0);
    let busy = busy_times(problem, &run).into_iter().enumerate();
    let busy = busy.map(|(processor, time)| (format!("processor {processor}"), in_seconds(time))).collect_vec();
    let mut figures = Vec::new();
    if run.makespan() > 0 {
        let parts = parts.map(|(part, time)| (part.to_owned(), in_seconds(time))).collect();
        figures.push(figure("Where the critical chain's time goes", parts));
        figures.extend((busy.len() <= BARS_SHOWN).then(|| figure("The work of each processor", busy)));
    }
    figures
}

fn busy_times(problem: &Problem, run: &Run) -> Vec<Picos> {
    let mut busy = vec![0; problem.processors()];
    for ran in &run.tasks {
        ran.processors.iter().for_each(|&processor| busy[processor] += ran.during.end - ran.during.start);
    }
    busy
}

fn in_seconds(time: Picos) -> f64 {
    time as f64 / PICOS_PER_SECOND as f64
}
