"""An answer is of one state of the store, though its reader lets go of the WAL before the end."""

import threading

import pytest

import wire
from head import head_fixture  # noqa: F401
from wire import Part

pytestmark = pytest.mark.sanitized


def test_a_report_is_of_one_moment_while_records_arrive(head):
    """Rank 0 reports in step with another run of the job. The rest make the report take a while."""
    part, other = Part(ranks=[0], world=1001), Part(ranks=[0], world=1, launch=8)
    records = [Part(ranks=range(n, n + 100), world=1001, node=f"n{n}").final(1)
               for n in range(1, 1001, 100)] + [part.detail(1)]
    sizes = {1: sum(map(len, records))}
    head.store(*records, other.detail(1))
    done = threading.Event()

    def send_totals():
        link = head.link()
        with link.stream:
            while not done.is_set():
                age_s = len(sizes) + 1
                record = part.totals(age_s)
                sizes[age_s] = sizes[age_s - 1] + len(record)
                assert link.deliver(record, other.totals(age_s)).refused == 0
    sender = threading.Thread(target=send_totals)
    sender.start()
    try:
        ages_s = set()
        while len(ages_s) < 10:
            assert sender.is_alive()
            report = wire.get("api.sock", "/v1/query?job=1&run=1&view=all")
            age_s = round(report["ranks"][0]["wall_s"])
            ages_s.add(age_s)
            assert report["coverage"]["collected_bytes"] == sizes[age_s]
            assert round(report["run_list"][1]["wall_s"]) in (age_s - 1, age_s)
    finally:
        done.set()
        sender.join()
