//! Ranks that share a node, with `whole` and `dtype`.

use super::*;

/// Within a node a word takes 2 ps to send, and a message 10 ps more.
const TWO_LINKS: &str = "machine: {network: {latency: 100 ps, bandwidth: 8 TB/s}, \
                         intranode: {latency: 10 ps, bandwidth: 4 TB/s}}";

fn on_nodes(grid: &[u64], node_grid: &[u64], steps: u64, overlap: bool) -> Scheme {
    Scheme { node_grid: Some(node_grid.to_vec()), ..scheme(grid, steps, overlap) }
}

/// Either link may be the slower.
fn random_figures(random: &mut fastrand::Rng) -> String {
    let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
    let [network, intranode] = [(); 2].map(|()| {
        let (latency, bandwidth) = (pick(&["0", "20", "900", "50000"]), pick(&["7", "333.33", "8000", "1000000"]));
        format!("{{latency: {latency} ps, bandwidth: {bandwidth} GB/s}}")
    });
    format!(
        "stencil: {}, dtype: {}, point_time: {} ps, machine: {{network: {network}, intranode: {intranode}}}",
        pick(&["star", "box"]),
        pick(&["float64", "float32", "[int8, complex128]"]),
        pick(&["1", "7", "300"]),
    )
}

fn random_problem(random: &mut fastrand::Rng) -> Problem {
    let axes = random.usize(1..=4);
    let shape = (0..axes).map(|_| random.u64(2..=[60, 22, 11, 7][axes - 1])).collect_vec();
    let mut depth = (0..axes).map(|_| [0, 1, 1, 1, 2][random.usize(..5)]).collect_vec();
    depth[random.usize(..axes)] = 1;
    let periodic = (0..axes).map(|_| random.u8(..3) == 0).collect_vec();
    let whole = (0..axes).filter(|_| random.u8(..6) == 0).collect_vec();
    let per_node = [1, 2, 2, 3, 4, 6][random.usize(..6)];
    problem(&format!(
        "shape: {shape:?}, depth: {depth:?}, periodic: {periodic:?}, whole: {whole:?}, ranks: {}, \
         ranks_per_node: {per_node}, memory: {}, {}",
        per_node * random.u64(1..=4),
        ["2 KiB", "1 GiB", "1 GiB"][random.usize(..3)],
        random_figures(random),
    ))
}

#[test]
fn the_search_finds_the_best_of_all_replayed_schemes() {
    let mut random = fastrand::Rng::with_seed(21);
    let (mut node_grid_mattered, mut infeasible) = (0, 0);
    for _ in 0..400 {
        let problem = random_problem(&mut random);
        let mut scored = Vec::new();
        for grid in every_grid(problem.ranks, problem.axes.len()) {
            for (node_grid, overlap) in every_grid(problem.ranks_on_node(), grid.len()).cartesian_product([false, true])
            {
                for steps in 1..=30 {
                    let Some(metrics) = counted(&problem, &on_nodes(&grid, &node_grid, steps, overlap)) else { break };
                    let costs = ["time_seconds", "network_bytes", "sent_bytes"].map(|name| metrics.get(name).cloned());
                    scored.push((costs, steps, overlap, grid.clone(), node_grid.clone()));
                }
            }
        }
        let Some((costs, steps, overlap, grid, node_grid)) = scored.iter().min() else {
            assert_eq!(best(&problem), None, "{problem:?}");
            infeasible += 1;
            continue;
        };
        assert_eq!(best(&problem), Some(on_nodes(grid, node_grid, *steps, *overlap)), "{problem:?}");
        let mut rivals = scored.iter().filter(|other| (&other.1, &other.2, &other.3) == (steps, overlap, grid));
        node_grid_mattered += usize::from(rivals.any(|rival| rival.0[0] > costs[0]));
    }
    assert!(node_grid_mattered >= 15 && (10..200).contains(&infeasible), "{node_grid_mattered}, {infeasible}");
}

/// These grids are too large to search in full, and have up to four nodes and three ranks a node on each axis.
#[test]
fn the_claim_holds_wherever_the_larger_blocks_end() {
    let mut random = fastrand::Rng::with_seed(42);
    for _ in 0..400 {
        let axes = random.usize(1..=3);
        let node_grid = (0..axes).map(|_| random.u64(1..=3)).collect_vec();
        let grid = node_grid.iter().map(|ranks| ranks * random.u64(1..=4)).collect_vec();
        let shape = grid.iter().map(|&ranks| ranks * random.u64(2..=3) + random.u64(..ranks.min(7))).collect_vec();
        let periodic = (0..axes).map(|_| random.u8(..4) == 0).collect_vec();
        let problem = problem(&format!(
            "shape: {shape:?}, depth: 1, periodic: {periodic:?}, ranks: {}, ranks_per_node: {}, {}",
            grid.iter().product::<u64>(),
            node_grid.iter().product::<u64>(),
            random_figures(&mut random),
        ));
        assert!(counted(&problem, &on_nodes(&grid, &node_grid, random.u64(1..=2), random.bool())).is_some());
    }
}

/// Blocks of 10 × 20 on a periodic domain, four to a node.
#[rstest]
// Each axis is two transfers of two faces: 2 × (100 + 40), then 2 × (100 + 20). Messages within the node hide behind them.
#[case::square("", on_nodes(&[4, 4], &[2, 2], 1, false), 280 + 240 + 200, 120)]
// The node holds all of axis 1, so each rank sends two faces of 10 itself: 2 × (100 + 80), then 2 × (10 + 20).
#[case::ring("", on_nodes(&[4, 4], &[1, 4], 1, false), 360 + 60 + 200, 160)]
// The second axis's faces gain two corners each.
#[case::corners("stencil: box,", on_nodes(&[4, 4], &[2, 2], 1, false), 280 + 248 + 200, 128)]
#[case::overlap("", on_nodes(&[4, 4], &[2, 2], 1, true), 280 + 240 + 200 - 144, 120)]
#[case::half_the_bytes("dtype: float32,", on_nodes(&[4, 4], &[2, 2], 1, false), 240 + 220 + 200, 60)]
fn rounds_worked_out_on_paper(#[case] fields: &str, #[case] scheme: Scheme, #[case] picos: u128, #[case] words: u64) {
    let shared = "shape: [40, 80], periodic: true, depth: 1, ranks: 16, ranks_per_node: 4, point_time: 1 ps";
    let metrics = counted(&problem(&format!("{shared}, {fields} {TWO_LINKS}")), &scheme).unwrap();
    assert_eq!(metrics.get("time_seconds"), Some(&seconds(picos)));
    assert_eq!(metrics.get("network_bytes"), Some(&whole(8 * words)));
}

#[test]
fn a_refusal_names_the_nearest_count_that_fills_its_nodes() {
    let mut random = fastrand::Rng::with_seed(84);
    let mut refused = 0;
    for _ in 0..200 {
        let problem = Problem { memory: u64::MAX, ..random_problem(&mut random) };
        let per_node = problem.ranks_per_node.unwrap();
        let asked = per_node * random.u64(1..30);
        let Answer::Infeasible(reasons) = problem.with_ranks(asked).search(&Budget::default()).unwrap() else {
            continue;
        };
        let counts = (1..2 * asked).filter(|&ranks| ranks < per_node || ranks.is_multiple_of(per_node));
        let mut counts = counts.sorted_by_key(|ranks| ranks.abs_diff(asked));
        let nearest = counts.find(|&ranks| best(&problem.with_ranks(ranks)).is_some());
        assert_eq!(reasons[0].need.as_ref().unwrap().as_u64(), nearest, "{asked} ranks of {problem:?}");
        refused += 1;
    }
    assert!(refused > 50);
}

#[test]
fn baselines_put_consecutive_ranks_on_a_node_and_spare_whole_axes() {
    let fields = "shape: [60, 60, 60], whole: 1, depth: 1, ranks: 24, ranks_per_node: 8, point_time: 1 ps";
    let problem = problem(&format!("{fields}, {TWO_LINKS}"));
    let time = |grid: &[u64], node_grid: &[u64]| {
        counted(&problem, &on_nodes(grid, node_grid, 1, false)).unwrap().get("time_seconds").unwrap().clone()
    };
    let expected =
        Metrics::default().with("balanced", time(&[6, 1, 4], &[2, 1, 4])).with("slabs", time(&[24, 1, 1], &[8, 1, 1]));
    assert_eq!(problem.baselines(), expected);
}

#[test]
fn the_rank_order_lists_each_nodes_block() {
    let problem = problem("shape: [8, 12], depth: 1, ranks: 24, ranks_per_node: 6, point_time: 1 ps");
    let table = rank_order::table(&problem, &on_nodes(&[4, 6], &[2, 3], 1, false)).unwrap();
    let ranks = table.rows.iter().map(|row| row["ranks"].as_str().unwrap()).collect_vec();
    assert_eq!(ranks, ["0-2,6-8", "3-5,9-11", "12-14,18-20", "15-17,21-23"]);
}
