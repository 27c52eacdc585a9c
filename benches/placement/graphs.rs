//! Seeded task graphs in the shapes that the scheduling literature uses.

use fastrand::Rng;

pub const SHAPES: [&str; 10] = [
    "fork",
    "join",
    "fork-join",
    "out-tree",
    "in-tree",
    "series-parallel",
    "pipeline",
    "stencil",
    "random",
    "independent",
];

/// A DOT file. Tasks take 10 to 100 s, and the edges add up to about `ratio` times the tasks.
pub fn dot(shape: &str, tasks: usize, ratio: f64, seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let edges = edges(shape, tasks, &mut random);
    let times: Vec<u32> = (0..tasks).map(|_| random.u32(10..=100)).collect();
    let shares: Vec<u32> = edges.iter().map(|_| random.u32(10..=100)).collect();
    let scale = ratio * f64::from(times.iter().sum::<u32>()) / f64::from(shares.iter().sum::<u32>());
    let nodes = times.iter().enumerate().map(|(task, time)| format!("{task} [Weight={time}]\n"));
    let edge = |((from, to), share)| format!("{from} -> {to} [Weight={}]\n", (scale * f64::from(share)).round());
    format!("digraph {{\n{}}}\n", nodes.chain(edges.into_iter().zip(shares).map(edge)).collect::<String>())
}

/// The same file, in which each task has 1 to 8 cores and 1 to 24 GiB.
pub fn with_cores_and_memory(dot: &str, tasks: usize, seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let needs = |task| {
        let cores = [1, 1, 1, 2, 4, 8][random.usize(..6)];
        format!("{task} [cores={cores}, memory={}]\n", random.u64(1..=24) << 30)
    };
    dot.replace('}', &((0..tasks).map(needs).collect::<String>() + "}"))
}

fn edges(shape: &str, tasks: usize, random: &mut Rng) -> Vec<(usize, usize)> {
    let (last, width) = (tasks - 1, tasks.isqrt());
    let reversed = |edges: Vec<(usize, usize)>| edges.into_iter().map(|(from, to)| (last - to, last - from)).collect();
    match shape {
        "fork" => (1..tasks).map(|task| (0, task)).collect(),
        "join" => reversed(edges("fork", tasks, random)),
        "fork-join" => (1..last).flat_map(|task| [(0, task), (task, last)]).collect(),
        // Each task has one to three children.
        "out-tree" => (0..tasks).flat_map(|parent| vec![parent; random.usize(1..=3)]).zip(1..tasks).collect(),
        "in-tree" => reversed(edges("out-tree", tasks, random)),
        // Each new task splits an edge, or runs beside it.
        "series-parallel" => (1..last).fold(vec![(0, last)], |mut edges, task| {
            let index = random.usize(..edges.len());
            let (from, to) = if random.bool() { edges.swap_remove(index) } else { edges[index] };
            edges.extend([(from, task), (task, to)]);
            edges
        }),
        // Items pass through stages, and each stage takes them in order.
        "pipeline" => (0..tasks)
            .flat_map(|task| {
                [(task % width > 0).then(|| (task - 1, task)), (task >= width).then(|| (task - width, task))]
            })
            .flatten()
            .collect(),
        // Each task needs its three neighbours in the row before.
        "stencil" => (width..tasks)
            .flat_map(|task| {
                let (row, column) = (task / width - 1, task % width);
                (column.saturating_sub(1)..width.min(column + 2)).map(move |column| (row * width + column, task))
            })
            .collect(),
        // Two edges a task.
        "random" => {
            let mut edges = std::collections::BTreeSet::new();
            while edges.len() < 2 * tasks {
                let to = random.usize(..tasks);
                edges.extend(Some((random.usize(..tasks), to)).filter(|(from, to)| from < to));
            }
            edges.into_iter().collect()
        }
        _ => Vec::new(),
    }
}
