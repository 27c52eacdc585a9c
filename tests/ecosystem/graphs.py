"""Task graphs as networkx, WfCommons and Dask write them."""

import json
import os
import random
import runpy
import subprocess
from pathlib import Path

import networkx as nx
from harness import main
from wfcommons.common import File, Task, Workflow

BANDWIDTH = 1000


def solve(graph, processors, steps=300, memory="64 GiB"):
    machine = {"memory": memory, "network": {"latency": 0, "bandwidth": BANDWIDTH}}
    problem = {"kind": "placement", "processors": processors, "graph": graph, "machine": machine}
    command = [os.environ["OUTCORE"], "solve", "-", "--json", "--max-steps", str(steps)]
    ending = subprocess.run(command, input=json.dumps(problem), text=True, capture_output=True)
    assert ending.returncode == 0, (ending.stdout, ending.stderr)
    result = json.loads(ending.stdout)
    assert result["verification"]["verdict"] == "passed" and not result.get("notes"), result
    return result


def check(result, graph, width, memory):
    """Each task starts just when the library's own graph lets it, on machines of `width` processors."""
    start = {name: float(at) for name, at in result["scheme"]["start"].items()}
    end = {str(task): start[str(task)] + time for task, time in graph.nodes(data="time")}
    order = result["scheme"]["order"]
    held = {name: [processor for processor, names in enumerate(order) if name in names] for name in start}
    assert set(start) == set(end)
    assert abs(max(end.values()) - result["objective"]["value"]) < 1e-6
    for task, needs in graph.nodes(data=True):
        name, machine = str(task), held[str(task)][0] // width
        assert len(held[name]) == needs.get("cores", 1)
        arrivals = [
            end[str(parent)] + (size / BANDWIDTH if held[str(parent)][0] // width != machine else 0)
            for parent, _, size in graph.in_edges(task, data="size")
        ]
        neighbours = [other for other in graph if held[str(other)][0] // width == machine]
        ready = max(arrivals, default=0)
        moments = [ready] + [end[str(other)] for other in neighbours if end[str(other)] > ready]
        assert any(abs(start[name] - moment) < 1e-6 for moment in moments), name
        running = [other for other in neighbours if start[str(other)] <= start[name] < end[str(other)] - 1e-9]
        assert sum(graph.nodes[other]["memory"] for other in running) <= memory


def random_graph(name):
    draw = random.Random(1)
    graph = nx.relabel_nodes(nx.gnc_graph(25, seed=1), name)
    for _, needs in graph.nodes(data=True):
        needs.update(time=draw.randint(1, 400) / 8, cores=draw.choice([1, 1, 2, 3]), memory=draw.randint(1, 700))
    for _, _, edge in graph.edges(data=True):
        edge["size"] = draw.randint(1, 9000)
    return graph


def test_networkx_with_any_kind_of_id():
    for name, key in [(int, "edges"), (lambda task: f"é {task}", "links"), (lambda task: ("sum", task, 0), "edges")]:
        graph = random_graph(name)
        Path("graph.json").write_text(json.dumps(nx.node_link_data(graph, edges=key)))
        check(solve("graph.json", [4, 4, 4], memory=1000), graph, 4, 1000)


def test_wfcommons():
    graph = random_graph(lambda task: f"ID{task:07}")
    workflow = Workflow(name="random")
    for task, needs in graph.nodes(data=True):
        inputs, outputs = (
            [File(f"{parent}-{child}", size) for parent, child, size in edges(task, data="size")]
            for edges in (graph.in_edges, graph.out_edges)
        )
        given = {"runtime": needs["time"], "cores": needs["cores"], "memory": needs["memory"]}
        workflow.add_task(Task(name="step", task_id=task, input_files=inputs, output_files=outputs, **given))
    for parent, child in graph.edges:
        workflow.add_dependency(parent, child)
    workflow.write_json(Path("workflow.json"))
    check(solve("workflow.json", [4, 4, 4], memory=1000), graph, 4, 1000)


def test_the_dask_recipe():
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "dask_graph.py"), run_name="__main__")
    graph = nx.node_link_graph(json.loads(Path("dask.json").read_text()), multigraph=False)
    assert len(graph) >= 16 and max(size for _, _, size in graph.edges(data="size")) == 500 * 500 * 8
    check(solve("dask.json", [4, 4]), graph, 4, 64 << 30)


if __name__ == "__main__":
    main(globals())
