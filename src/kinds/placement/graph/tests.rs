//! Graph files as they are written, broken and mutated.

use rstest::rstest;

use super::{super::tests::seeds, *};
use crate::input::cluster::Network;

/// The graph and the notes of a file, on a network with a latency of 1 s and 1 kB/s.
fn read(text: &str) -> Result<(Graph, Vec<Fault>), Fault> {
    let network = Network { latency: "1 s".parse().unwrap(), bandwidth: "1 kB/s".parse().unwrap() };
    let mut reader = Reader::new(Transfers::new(&network));
    Ok((super::parse(text, &mut reader)?, reader.notes().collect()))
}

fn parse(text: &str) -> Result<Graph, Fault> {
    read(text).map(|(graph, _)| graph)
}

/// `a=1 b=2x4/64B[label]; a>b=3`: times in seconds, and any cores, memory and label.
fn outline(text: &str) -> String {
    let graph = parse(text).unwrap();
    let seconds = |time: Picos| time as f64 / 1e12;
    let mut tasks = graph.tasks.iter().map(|(name, task)| {
        let needs = ((task.cores, task.memory) != (1, 0)).then(|| format!("x{}/{}B", task.cores, task.memory));
        let label = task.label.as_ref().map(|label| format!("[{label}]"));
        format!("{name}={}{}{}", seconds(task.times[0]), needs.unwrap_or_default(), label.unwrap_or_default())
    });
    let edge = |edge: &Edge| format!("{}>{}={}", graph.name(edge.from), graph.name(edge.to), seconds(edge.time));
    format!("{}; {}", tasks.join(" "), graph.edges.iter().map(edge).join(" "))
}

const SCHEDULED_DOT: &str = "/* saved by a scheduler */\nstrict digraph \"out\" {\n\tgraph [Length=9, Name=\"a \\\n\
    b\"];\n\tnode [label=\"\\N\"];\n\t0\t [Weight=4,Start=0,Processor=1];\n\t1\t [\"Start time\"=4, Weight=\"2.5\"];\n\
    \t0 -> 1\t [Weight=3];\n\tsubgraph cluster_0 { node [Weight=1]; x:n -> {y z} } // drawn apart\n}\n";
const PLAIN_STG: &str = "          2\n  0  0  0\n  1  20  1  0\n  2  3  2  0  1\n  3  0  1  2\n\
    # Standard Task Graph Set Project\n#   Tasks : 2 (+dummy tasks : 2)\n";
const COSTED_STG: &str = "2\n0 0 0\n1 20 1\n 0 0\n2 3 2\n 0 0\n 1 7\n3 0 1\n 2 0\n\n# CP Length : 23\n";
const NODE_LINK: &str = r#"{"directed": true, "multigraph": false, "graph": {},
    "nodes": [{"id": 1, "weight": 2.5, "pos": [0, 1]}, {"id": ["sum", 0], "time": "2 ms", "cores": 2, "memory": 1e3},
        {"id": "c", "time": 1e-05, "label": "last", "memory": null}],
    "edges": [{"source": 1, "target": ["sum", 0], "size": 500}, {"source": 1, "target": "c"}]}"#;
const WORKFLOW_1_4: &str = r#"{"name": "w", "schemaVersion": "1.4", "workflow": {"makespanInSeconds": 9, "tasks": [
    {"name": "split", "id": "ID1", "runtimeInSeconds": 4.25, "parents": [], "cores": 1.5, "memoryInBytes": 64, "files": [
        {"link": "input", "name": "in", "sizeInBytes": 9000}, {"link": "output", "name": "x", "sizeInBytes": 500},
        {"link": "output", "name": "y", "sizeInBytes": 1500}, {"link": "output", "name": "z", "sizeInBytes": 7}]},
    {"name": "sum", "id": "ID2", "runtimeInSeconds": 1, "parents": ["split"], "children": ["ID3"], "files": [
        {"link": "input", "name": "x", "sizeInBytes": 500}, {"link": "input", "name": "y", "sizeInBytes": 1500}]},
    {"name": "end", "id": "ID3", "runtimeInSeconds": 0, "parents": []}]}}"#;
const WORKFLOW_1_5: &str = r#"{"name": "w", "schemaVersion": "1.5", "workflow": {"specification": {"tasks": [
    {"name": "split", "id": "ID1", "parents": [], "children": ["ID2"], "inputFiles": ["in"], "outputFiles": ["x", "y"]},
    {"name": "sum", "id": "ID2", "parents": ["ID1"], "children": [], "inputFiles": ["x", "y", "x"]},
    {"name": "end", "id": "end_3", "parents": ["ID2"], "children": []}],
    "files": [{"id": "in", "sizeInBytes": 9000}, {"id": "x", "sizeInBytes": 500}, {"id": "y", "sizeInBytes": 1500}]},
    "execution": {"makespanInSeconds": 9, "tasks": [{"id": "end_3", "runtimeInSeconds": 0},
    {"id": "ID1", "runtimeInSeconds": 4.25, "coreCount": 1.5, "memoryInBytes": 64.0}, {"id": "ID2", "runtimeInSeconds": 1}]}}}"#;

#[rstest]
#[case(SCHEDULED_DOT, "0=4 1=2.5 x=1 y=1 z=1; 0>1=3 x>y=0 x>z=0")]
#[case(PLAIN_STG, "0=0 1=20 2=3 3=0; 0>1=0 0>2=0 1>2=0 2>3=0")]
#[case(COSTED_STG, "0=0 1=20 2=3 3=0; 0>1=0 0>2=0 1>2=7 2>3=0")]
#[case::no_dummies("# mine\n2\n1 5 0\n2 1.5 1 1", "1=5 2=1.5; 1>2=0")]
#[case::prototype("2 3\n1 5 0\n2 1 0\n3 0 2 1 2", "1=5 2=1 3=0; 1>3=0 2>3=0")]
#[case::edges_first("DiGraph{a->b[WEIGHT=2]b[weight=1]a[Weight=1e-3]}", "a=0.001 b=1; a>b=2")]
#[case::chain("digraph { node [Weight=1] a -> b -> c [Weight=2] }", "a=1 b=1 c=1; a>b=2 b>c=2")]
#[case::product("digraph { node [Weight=1] {a b} -> {c; d} }", "a=1 b=1 c=1 d=1; a>c=0 a>d=0 b>c=0 b>d=0")]
#[case::commas("digraph { a, b [Weight=2] c [Weight=1] a, b -> c }", "a=2 b=2 c=1; a>c=0 b>c=0")]
#[case::defaults_bind_at_creation("digraph { node [Weight=1] a; node [Weight=2] a -> b }", "a=1 b=2; a>b=0")]
#[case::defaults_are_scoped(
    "digraph { node [Weight=1] edge [Weight=5] { node [Weight=2] edge [Weight=6] a -> b } b -> c }",
    "a=2 b=2 c=1; a>b=6 b>c=5"
)]
#[case::reopened(
    "digraph { subgraph s { node [Weight=2] a } c [Weight=1] c -> subgraph s { b } }",
    "a=2 c=1 b=2; c>a=0 c>b=0"
)]
#[case::a_subgraph_takes_no_weight("digraph { node [Weight=1] {a b} [Weight=2] }", "a=1 b=1; ")]
#[case::strict_merges("strict digraph { node [Weight=1] a -> b [Weight=2] a -> b [color=red] }", "a=1 b=1; a>b=2")]
#[case::layout_hint("digraph { node [Weight=1] a -> b [Weight=2, weight=9] }", "a=1 b=1; a>b=2")]
#[case::unset("digraph { node [Weight=\"\"] a [Weight=\"2 ms\"][shape=box] }", "a=0.002; ")]
#[case::names(
    r#"digraph { node [Weight=1] "node" "a\"b" "c" + "d" <<b>e</b>> 1.10 -2 größe "f\\" 2a }"#,
    r#"node=1 a"b=1 cd=1 <b>e</b>=1 1.10=1 -2=1 größe=1 f\\=1 2a=1; "#
)]
#[case::continued("digraph { \"a\\\nb\" [Weight=\"1\\\n0\"] }", "ab=10; ")]
#[case::comments_in_strings("#line 1\ndigraph { rankdir=LR; \"a//b#/*\" [Weight=1] }", "a//b#/*=1; ")]
#[case::times("digraph { node [time=1] a [Time=\"2 ms\"] a -> b [time=3] }", "a=0.002 b=1; a>b=3")]
#[case::sizes("digraph { node [time=1] a -> b [size=500] a -> c [size=\"2 kB\"] }", "a=1 b=1 c=1; a>b=1.5 a>c=3")]
#[case::a_size_replaces_a_default("digraph { node [time=1] edge [time=9] a -> b [size=0] }", "a=1 b=1; a>b=1")]
#[case::a_default_size("digraph { node [time=1] edge [size=1e3] a -> b }", "a=1 b=1; a>b=2")]
#[case::needs(r#"digraph { node [time=1, cores=2] a [memory="1 KiB"] b [cores=1] c }"#, "a=1x2/1024B b=1 c=1x2/0B; ")]
#[case::labels(
    r#"digraph { node [time=1, label="step \N"] a b [label="two\nlines\l"] c [label=<<b>x</b> &lt; y>] d [label=d] }"#,
    "a=1[step a] b=1[two lines] c=1[x < y] d=1; "
)]
#[case::shared_labels("digraph { node [time=1, label=add] 1 2 }", "1=1[add (1)] 2=1[add (2)]; ")]
#[case(NODE_LINK, "1=2.5 ('sum', 0)=0.002x2/1000B c=0.00001[last]; 1>('sum', 0)=1.5 1>c=0")]
#[case::links(
    r#"{"nodes": [{"id": 0, "time": 1}, {"id": 1, "time": 2}], "links": [{"source": 0, "target": 1, "weight": 3}]}"#,
    "0=1 1=2; 0>1=3"
)]
#[case(WORKFLOW_1_4, "split=4.25x2/64B sum=1 end=0; split>sum=3 sum>end=0")]
#[case(WORKFLOW_1_5, "ID1=4.25x2/64B[split] ID2=1[sum] end_3=0; ID1>ID2=3 ID2>end_3=0")]
fn files_read_the_same_with_any_line_ending(#[case] text: &str, #[case] expected: &str) {
    for ending in ["\n", "\r\n", "\r"] {
        assert_eq!(outline(&text.replace('\n', ending)), expected);
    }
}

#[rstest]
#[case(" \n# nothing", 1, "holds no graph")]
#[case("digraph {\n}", 2, "has no tasks")]
#[case("\ngraph { a -- b }", 2, "is directed")]
#[case("digraph {\na -- b }", 2, "write `->`")]
#[case("tasks: {a: 1}", 1, "expected `digraph`, found `tasks`")]
#[case("digraph {\na [Weight=1]\na -> b\n}", 3, "task `b` has no `Weight`")]
#[case("digraph {\na [\nWeight=-1] }", 3, "the weight of `a`: must not be negative")]
#[case("digraph {\na -> b [Weight=\"1,5\"] }", 2, "the weight of `a` -> `b`: the comma")]
#[case("digraph {\na [Weight=1,5] }", 2, "expected `=`")]
#[case("digraph { node [Weight=1]\na -> b\na -> b }", 3, "the edge `a` -> `b` is repeated")]
#[case("digraph { node [Weight=1]\nz -> a -> b\nb -> c\nc -> a\nc -> d }", 4, "cycle: `b` -> `c` -> `a` -> `b`")]
#[case("digraph { node [Weight=1]\na -> a }", 2, "cycle: `a` -> `a`")]
#[case("digraph {\n\"a\n\n", 2, "string that starts here is never closed")]
#[case("digraph {\n/*/ a }", 2, "comment that starts here is never closed")]
#[case("digraph {\na [Weight=1]\n", 2, "expected `}`, found the end of the file")]
#[case("digraph {\nsort-a }", 2, "unexpected `-`; a name that holds it needs quotes")]
#[case("digraph { a [Weight=1] }\ndigraph { }", 2, "after one graph")]
#[case("2\n0 0 0\n1 1 1 0\n", 1, "but the file has 2")]
#[case("1\n0 0 0\n1 1 2 0\n2 0 1 1", 3, "states 2 predecessors, but has 1")]
#[case("1\n0 0 0\n1 1 2\n0 5\n2 0 1\n1 0", 3, "states 2 predecessors, but has 1")]
#[case("1\n0 0 0\n1 -1 1 0\n2 0 1 1", 3, "the time of task 1: must not be negative")]
#[case("1\n0 0 0\n1 1 1 7\n2 0 1 1", 3, "there is no task 7")]
#[case("1\n0 0 0\n0 1 0\n2 0 1 0", 3, "task 0 is repeated")]
#[case("1\n0 0 0\n1 1\n", 3, "ends before the number of predecessors")]
#[case("0\n", 1, "but the file has 0")]
#[case("99999999999\n", 1, "limit of 20000 tasks")]
#[case("1\n0 0 18446744073709551615\n", 2, "limit of 500000 edges")]
fn a_fault_is_named_with_its_line(#[case] text: &str, #[case] line: usize, #[case] cause: &str) {
    let fault = parse(text).unwrap_err();
    assert!(fault.line == Some(line) && fault.message.contains(cause), "{fault:?}");
}

#[rstest]
#[case("size=\"7,7\" a [size=large] a -> b", "a=1 b=1; a>b=0", "")]
#[case("a -> b [size=big]", "a=1 b=1; a>b=0", "the `size` of `a` -> `b` is ignored: expected a number, found `big`")]
#[case("a [time=-1]", "a=1; ", "the `time` of `a` is ignored: must not be negative, but is `-1`")]
#[case("a -> b [time=soon, size=1000]", "a=1 b=1; a>b=2", "the `time` of `a` -> `b` is ignored")]
#[case("a [cores=0]", "a=1; ", "the `cores` of `a` is ignored: a task has at least one core")]
#[case("a [cores=many]", "a=1; ", "the `cores` of `a` is ignored: expected a number")]
#[case("a [memory=0.5]", "a=1; ", "the `memory` of `a` is ignored: `0.5` has no unit")]
#[case("a [memory=\"4 G\"]", "a=1; ", "the `memory` of `a` is ignored: `G` is ambiguous")]
#[case("a -> b [size=9000, time=2]", "a=1 b=1; a>b=2", "`size` is ignored, because `time` wins")]
#[case("a -> b [Weight=2, size=9000]", "a=1 b=1; a>b=2", "`size` is ignored, because `Weight` wins")]
#[case("a [Weight=2] a [time=3]", "a=2; ", "`time` is ignored, because `Weight` wins")]
#[case("edge [Weight=2] a -> {b c} [size=9000]", "a=1 b=1 c=1; a>b=2 a>c=2", "wins (and 1 more like it)")]
fn a_value_that_is_ignored_gets_a_note(#[case] body: &str, #[case] expected: &str, #[case] note: &str) {
    let text = format!("digraph {{ node [time=1]\n{body} }}");
    assert_eq!(outline(&text), expected);
    let (_, notes) = read(&text).unwrap();
    assert_eq!(notes.len(), usize::from(!note.is_empty()), "{notes:?}");
    assert!(notes.iter().all(|found| found.line == Some(2) && found.message.contains(note)), "{notes:?}");
}

#[rstest]
#[case(NODE_LINK, "\"directed\": true", "\"directed\": false", "use a `DiGraph`")]
#[case(NODE_LINK, "\"nodes\"", "\"vertices\"", "needs the key `workflow` (WfFormat) or `nodes`")]
#[case(NODE_LINK, "\"edges\"", "\"adjacency\"", "missing field `edges`")]
#[case(NODE_LINK, "\"id\": \"c\"", "\"id\": \"1\"", "node 2: the id `1` is repeated")]
#[case(NODE_LINK, "\"id\": \"c\"", "\"name\": \"c\"", "node 2: the key `id` is missing")]
#[case(NODE_LINK, "\"weight\"", "\"cost\"", "task `1` has no `Weight` and no `time`")]
#[case(NODE_LINK, "\"target\": \"c\"", "\"target\": \"d\"", "edge 1: there is no task `d`")]
#[case(NODE_LINK, "\"target\": \"c\"", "\"target\": 1", "cycle: `1` -> `1`")]
#[case(NODE_LINK, "2.5", "NaN", "expected value at line 2")]
#[case(WORKFLOW_1_4, "1.4", "1.3", "WfFormat `1.3` cannot be read, only 1.4, 1.5, 1.6")]
#[case(WORKFLOW_1_4, "4.25", "-1", "task `split`: `runtimeInSeconds`: must not be negative")]
#[case(WORKFLOW_1_4, "[\"split\"]", "[\"cut\"]", "task `sum`: there is no task `cut`")]
#[case(WORKFLOW_1_5, "\"execution\"", "\"other\"", "no `execution`, and so no run times")]
#[case(WORKFLOW_1_5, "{\"id\": \"end_3\", \"runtimeInSeconds\": 0},", "", "task `end_3`: it has no `runtimeInSeconds`")]
#[case(WORKFLOW_1_5, "{\"id\": \"end_3\"", "{\"id\": \"ID9\"", "task `ID9` is not in the `specification`")]
#[case(WORKFLOW_1_5, "{\"id\": \"y\"", "{\"id\": \"w\"", "the file `y` of task `ID2` is not among the `files`")]
fn a_fault_in_a_json_graph_is_named(#[case] text: &str, #[case] old: &str, #[case] new: &str, #[case] cause: &str) {
    let fault = parse(&text.replace(old, new)).unwrap_err();
    assert!(fault.message.contains(cause), "{fault:?}");
}

#[test]
fn a_file_that_no_parent_writes_gets_a_note() {
    let text = WORKFLOW_1_5.replace(r#"["ID2"], "children": []"#, r#"["ID2"], "inputFiles": ["x", "in"]"#);
    let (graph, notes) = read(&text).unwrap();
    assert_eq!(graph, parse(WORKFLOW_1_5).unwrap());
    let note = "the file `x` of task `end_3` costs nothing, since none of its parents writes it";
    assert_eq!(notes, [Fault::new(None, note)]);
}

#[test]
fn a_json_list_is_refused_at_its_limit() {
    let text = format!(r#"{{"edges": [], "nodes": [{}]}}"#, vec!["{}"; MAX_TASKS + 1].join(","));
    assert!(parse(&text).unwrap_err().message.contains("longer than the limit of 20000"));
}

#[test]
fn a_transfer_takes_its_exact_time_to_the_nearest_picosecond() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let latency = format!("{}e-13", random.u32(..100)).parse().unwrap();
        let network = Network { latency, bandwidth: format!("{}e9", random.u32(1..5000)).parse().unwrap() };
        let size = random.u64(..1000);
        let exact = Seconds(&network.latency.0 + crate::base::exact::whole(size) / &network.bandwidth.0);
        assert_eq!(Transfers::new(&network).time(size), Ok(exact.picos()));
    }
}

#[test]
fn limits_are_met_before_the_work_is_done() {
    let names = |prefix: &str, count: usize| (0..count).map(|number| format!("{prefix}{number}")).join(" ");
    for (body, cause) in [
        (format!("{{{}}} -> {{{}}}", names("a", 9000), names("b", 9000)), "limit of 500000 edges"),
        (names("a", MAX_TASKS + 1), "limit of 20000 tasks"),
        ("{".repeat(100_000), "limit of 32 levels"),
        (format!("a [{}]", "x=1 ".repeat(10_001)), "limit of 10000 attributes"),
        ("a -> b [size=\"4 EiB\"]".into(), "the transfer takes longer than the limit"),
        ("x".repeat(MAX_NAME_BYTES + 1), "limit of 160 bytes"),
    ] {
        assert!(parse(&format!("digraph {{ {body} }}")).unwrap_err().message.contains(cause), "{cause}");
    }
}

#[test]
fn a_mutated_file_is_a_graph_or_a_fault_on_one_of_its_lines() {
    let pieces =
        "\" \\ { } [ ] < > -> - + = , ; : # /* */ // \n \r é \u{2028} 0 1 9e99 1e 4294967296 . node subgraph Weight";
    let pieces = pieces.split(' ').chain([" "]).collect_vec();
    let mut graphs = 0;
    for seed in seeds(6000) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = [SCHEDULED_DOT, SCHEDULED_DOT, PLAIN_STG, COSTED_STG, NODE_LINK, WORKFLOW_1_4, WORKFLOW_1_5]
            [random.usize(..7)]
        .chars()
        .collect_vec();
        for _ in 0..random.usize(1..5) {
            let [at, from] = [(); 2].map(|()| random.usize(..=text.len()));
            let new = match random.u8(..4) {
                0 => Vec::new(),
                1 => text[from..].iter().take(random.usize(..30)).copied().collect(),
                _ => pieces[random.usize(..pieces.len())].chars().collect(),
            };
            text.splice(at..text.len().min(at + [0, 0, 1, 3, 500][random.usize(..5)]), new);
        }
        let text = String::from_iter(text);
        match parse(&text) {
            Ok(graph) => {
                assert!(!graph.tasks.is_empty() && graph.order.len() == graph.tasks.len(), "{text:?}");
                graphs += 1;
            }
            Err(fault) => assert!(fault.line <= Some(text.split(['\n', '\r']).count()), "{text:?}"),
        }
    }
    assert!(graphs > 300);
}

#[test]
fn a_weight_is_the_time_that_a_problem_file_would_give() {
    let units = ["", "0", "7", "+7", "-7", "999999999999", "1000000000001", &"9".repeat(40)];
    let fractions = ["", ".", ".5", ".0000000000005", ".00000000000049999", ".1234567890123456789", ".-5"];
    for (units, fraction, exponent) in itertools::iproduct!(units, fractions, ["", "e", "e3", "E+02", "e-12", "e-120"])
    {
        let text = format!("{units}{fraction}{exponent}");
        assert_eq!(weight(&text), text.parse().map(|time: Seconds| time.picos()), "{text}");
    }
}
