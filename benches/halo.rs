//! `cargo bench --bench halo`: the whole command, up to the most ranks, without and with the replay.

mod common;

use common::{heading, measure, median, row};

const ETHERNET: &str = "machine: {network: {latency: 50 us, bandwidth: 10 Gbit/s}}";
const PLANE: &str = "shape: [1e5, 1e5]";
const CUBE: &str = "shape: [4000, 4000, 4000]";
const LATTICE: &str = "shape: [1000, 1000, 1000, 1000]";

fn problem(fields: &[&str]) -> String {
    format!("{{kind: halo, depth: 1, periodic: true, point_time: 2 ns, {}}}", fields.join(", "))
}

fn main() {
    let floor = heading();
    row("the weather grid, with its table", &median(&["solve", "problems/halo/weather.yaml"], ""), floor);
    let plans: [(&str, &[&str], &str); 11] = [
        ("10⁶ ranks, 2-D", &[PLANE, "ranks: 1e6"], "optimal"),
        ("10⁶ ranks, 3-D", &[CUBE, "ranks: 1e6"], "optimal"),
        ("10⁶ ranks, 4-D", &[LATTICE, "ranks: 1e6"], "optimal"),
        ("10⁶ ranks, 3-D, Ethernet", &[CUBE, "ranks: 1e6", ETHERNET], "optimal"),
        ("1,081,080 ranks (256 divisors), 4-D", &[LATTICE, "ranks: 1081080"], "optimal"),
        ("10⁶ ranks, 3-D, 64 a node", &[CUBE, "ranks: 1e6, ranks_per_node: 64"], "optimal"),
        ("1,081,080 ranks, 4-D, 120 a node", &[LATTICE, "ranks: 1081080, ranks_per_node: 120"], "optimal"),
        ("10⁹ ranks, 3-D", &["shape: [1e5, 1e5, 1e5]", "ranks: 1e9"], "optimal"),
        ("10⁹ ranks, 4-D, Ethernet", &["shape: [3e3, 3e3, 3e3, 3e3]", "ranks: 1e9", ETHERNET], "optimal"),
        ("3,491,888,400 ranks (1,920 divisors), 4-D", &["shape: [3e4, 3e4, 3e4, 3e4]", "ranks: 3491888400"], "optimal"),
        ("4,294,967,291 ranks (a prime), 4-D", &["shape: [3e4, 3e4, 3e4, 3e4]", "ranks: 4294967291"], "infeasible"),
    ];
    for (case, fields, status) in plans {
        let run = median(&["solve", "-", "--max-events", "1"], &problem(fields));
        assert_eq!(run.result["status"], status);
        row(&format!("plan, {case}"), &run, floor);
    }
    for (case, shape) in [("2-D", PLANE), ("3-D", CUBE), ("4-D", LATTICE)] {
        let run = measure(&["solve", "-"], &problem(&[shape, "ranks: 1e6"]));
        assert_eq!(run.result["verification"]["verdict"], "passed");
        let events = run.result["verification"]["events"].as_f64().unwrap() / 1e6;
        row(&format!("plan and replay, 10⁶ ranks, {case}, {events} million events"), &run, floor);
    }
}
