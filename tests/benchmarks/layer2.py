"""How the agent's time grows with the number of layer-2 networks.

python -m lab run --nodes 2 -- python -m tests.benchmarks.layer2
"""

import statistics

from lab import Lab
from tests.e2e.host_tasks import Agent, config, install_agent, network

RUNS = 5
FEW, MANY = 20, 200


def networks(count):
    return [
        network(n, createMacVLANInterface=True, anycastMac="02:00:00:00:00:01", anycastGateways=[f"10.100.{n}.1/24"])
        for n in range(count)
    ]


def timed(agent, method, **request):
    answer = agent.ask(method, **request)
    assert answer["code"] == "OK", answer["text"]
    return answer["seconds"]


def measure(agent, count):
    wanted = config("benchmark", *networks(count))
    apply = timed(agent, "Apply", **wanted)
    assert len(agent.links()) == 4 * count
    return apply, timed(agent, "Plan", **wanted), timed(agent, "RollBack", hash="")


def main():
    lab = Lab.attach()
    nodes = lab.nodes[:2]
    install_agent(lab, nodes)
    try:
        agent = Agent(lab, nodes[0])
        measure(agent, 1)
        # In turns, so that a busy moment hits both sizes.
        runs = [[measure(agent, count) for count in (FEW, MANY)] for _run in range(RUNS)]
    finally:
        lab.reset(*nodes)
    print(f"Median of {RUNS} runs (least-most), in seconds")
    for column, name in enumerate(("apply", "plan, nothing to change", "remove")):
        few, many = ([run[size][column] for run in runs] for size in (0, 1))
        shown = (f"{statistics.median(times):.2f} ({min(times):.2f}-{max(times):.2f})" for times in (few, many))
        ratio = statistics.median(many) / statistics.median(few)
        print(f"{name:24} {FEW}: {next(shown)}   {MANY}: {next(shown)}   ratio {ratio:.1f}")


if __name__ == "__main__":
    main()
