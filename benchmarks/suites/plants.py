"""KernelMonitor on public plants, beside linear monitors and nearest neighbours."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks import plants
from benchmarks.harness import Table
from benchmarks.monitor_peers import DESCRIPTION, PEERS, Peer, monitors, openings, quiet
from benchmarks.plants import TEP_COUNTED_FAULTS, TEP_FAULT_START, TUNING_SERVERS, Record
from kernspace import KernelMonitor

DYNAMIC = {"lags": 2, "smoothing": 0.7}


@cache
def _server_results(data):
    """A row for each server and monitor."""
    results = []
    for server, (record, causes) in plants.servers(data).items():
        monitor = KernelMonitor().fit(record.training)
        judged = {
            name: Peer(x).fit(record.training).ratios(record.run) for name, x in PEERS.items()
        }
        judged = {"kernspace": monitor.statistics(record.run).ratio} | judged
        parts = monitor.contributions(record.run)
        n_blamed = sum(
            parts.iloc[x.start : x.stop].sum().idxmax() in x.metrics.split()
            for x in causes.itertuples()
        )
        for name, ratios in judged.items():
            is_ours, counted = name == "kernspace", record.is_counted
            opened = monitor.events(record.run)["opened"] if is_ours else openings(ratios)
            matches = record.matches(opened)
            results.append(
                {
                    "server": server,
                    "monitor": name,
                    "false_alarms": record.false_alarms(ratios),
                    "precision": average_precision_score(
                        record.is_faulty[counted], ratios[counted]
                    ),
                    "n_faults": matches.shape[1],
                    "n_opened": matches.any(axis=0).sum(),
                    "false_events": 1000 * (~matches.any(axis=1)).sum() / len(ratios),
                    "n_blamed": n_blamed if is_ours else np.nan,
                }
            )
    return pd.DataFrame(results)


def servers(data):
    table = Table(
        "Ten servers",
        f"""Default settings, asking for 1% false alarms. The tuning half is
        {", ".join(TUNING_SERVERS)}. Row figures leave out the 10 rows after each fault. A fault
        counts if an event opens within 10 rows of it, and any other event is false. A peer's event
        is a run of alarms, joined across up to 20 quiet rows. Blame is right if the metric with the
        largest contribution over a fault is a listed cause. {DESCRIPTION}""",
        [
            *("servers", "monitor", "median false alarms", "servers under 2.5%"),
            *("average precision", "faults that open an event", "false events per 1,000 rows"),
            "blame right",
        ],
    )
    results = _server_results(data)
    is_tuning = results["server"].isin(TUNING_SERVERS)
    halves = {"all": results, "tuning": results[is_tuning], "held out": results[~is_tuning]}
    for half, rows in halves.items():
        for name, x in rows.groupby("monitor", sort=False):
            table.add(
                *(half, name, f"{x.false_alarms.median():.1%}", (x.false_alarms < 0.025).sum()),
                *(f"{x.precision.mean():.3f}", f"{x.n_opened.sum()} of {x.n_faults.sum()}"),
                f"{x.false_events.mean():.1f}",
                f"{x.n_blamed.sum():.0f}" if name == "kernspace" else "",
            )
    return table


def servers_one_by_one(data):
    table = Table(
        "False alarms, server by server",
        """The percentage of unlabelled rows that alarm, asking for 1%. Two servers shift level for
        good with no label, which is one standing event but an alarm in every row.""",
        ["server", "kernspace", "with `half_life=500`", *PEERS],
    )
    for server, rows in _server_results(data).groupby("server"):
        record, (ours, *theirs) = plants.servers(data)[server][0], rows["false_alarms"]
        following = KernelMonitor(half_life=500).fit(record.training).update(record.run).ratio
        table.add(
            server, *(f"{100 * x:.1f}" for x in (ours, record.false_alarms(following), *theirs))
        )
    return table


def batadal(data):
    table = Table(
        "BATADAL",
        """A water network, as published: the test files have two decimals and the training file has
        more. The first test file is for tuning, and the second is held out; a cell shows both.
        Cells are then hidden at random in the test files.""",
        ["cells missing", "monitor", "false alarms", "attacks with an alarm", "attack rows"],
    )
    records = plants.batadal(data)
    fitted = monitors(records[0].training)
    for share in (0, 0.1):
        runs = [plants.with_gaps(x.run, share, np.random.default_rng(0)) for x in records]
        for name, judge in fitted.items():
            cells = [
                (
                    f"{record.false_alarms(ratios):.1%}",
                    f"{sum((ratios[a:b] > 1).any() for a, b in record.faults)} of 7",
                    f"{np.mean(ratios[record.is_faulty] > 1):.0%}",
                )
                for record, ratios in zip(records, map(judge, runs), strict=True)
            ]
            table.add(f"{share:.0%}", name, *map(" / ".join, zip(*cells, strict=True)))
    return table


def historian(data):
    table = Table(
        "A plant historian",
        """108 tags with status text in some cells, held out. It is trained on 2,161 rows and judges
        the next 865. A tag that was flat moves at row 27, and a fault starts at row 360. Our false
        alarms include the 20 rows that announce that move.""",
        ["monitor", "false alarms", "events before the fault", "minutes until the fault's event"],
    )
    record = plants.historian(data)
    start = record.is_faulty.argmax()
    for name, judge in monitors(record.training).items():
        ratios = judge(record.run)
        opened = openings(ratios)
        if name == "kernspace":
            opened = KernelMonitor().fit(record.training).events(record.run)["opened"].to_numpy()
        delays = 5 * (opened[opened >= start] - start)
        delay = delays[0] if len(delays) else "never"
        table.add(name, f"{record.false_alarms(ratios):.1%}", (opened < start).sum(), delay)
    return table


def turbofan(data):
    table = Table(
        "Turbofan engines",
        """Trained on the first 50 cycles of 50 engines, and shown 50 others until they fail. A
        warning is three alarms on end. False alarms are in cycles 21 to 50. A tuning set.""",
        ["monitor", "engines warned of", "median cycles ahead", "false alarms"],
    )
    training, engines = plants.turbofan(data)
    for name, judge in monitors(training).items():
        alarms = [judge(engine) > 1 for engine in engines]
        leads = [len(x) - rows[0] for x in alarms if len(rows := plants.lasting_alarms(x, 3))]
        share = np.mean([x[20:50] for x in alarms])
        table.add(name, len(leads), f"{np.median(leads):.0f}", f"{share:.1%}")
    return table


def tennessee_eastman(data):
    table = Table(
        "Tennessee Eastman",
        """Two lags, smoothing 0.7 and limits for 1%, trained on the 500 rows of `d00`. Detection
        is over rows 161 to 960 of the 18 faults other than 3, 9 and 15. False alarms are on
        `d00_te`, and on the first 160 rows of all 21 fault runs. The last column moves each
        limit until exactly 1% of `d00_te` alarms. A tuning set.""",
        ["monitor", "detection", "false alarms", "before the faults", "detection at 1%"],
    )
    training, runs = plants.tennessee_eastman(data)
    for name, judge in monitors(training, **DYNAMIC).items():
        normal, *ratios = map(judge, runs.values())
        faulty = np.array([ratios[fault - 1][TEP_FAULT_START:] for fault in TEP_COUNTED_FAULTS])
        before = np.array(ratios)[:, :TEP_FAULT_START]
        alarms = (faulty > 1, normal > 1, before > 1, faulty > np.quantile(normal, 0.99))
        table.add(name, *(f"{x.mean():.2%}" for x in alarms))
    return table


def skab(data):
    table = Table(
        "SKAB",
        """One model for each of the 34 labelled files, trained on its first 400 rows and judging
        each later row from the past alone; the counts are pooled. All have two lags and
        smoothing 0.7 unless stated. A tuning set, in which the temperatures are still rising
        during training.""",
        ["monitor", "F1", "false alarms", "missed"],
    )
    records = plants.skab(data)
    labels = np.concatenate([x.is_faulty for x in records])

    def add(name, alarms):
        alarms = np.concatenate(alarms)
        f1 = 2 * (alarms & labels).sum() / (alarms.sum() + labels.sum())
        errors = (alarms[~labels].mean(), 1 - alarms[labels].mean())
        table.add(name, f"{f1:.3f}", *(f"{x:.1%}" for x in errors))

    for name, settings in {
        "kernspace, half-life 200": DYNAMIC | {"half_life": 200},
        "kernspace": DYNAMIC,
        "kernspace, no lags or smoothing": {},
    }.items():
        add(name, [KernelMonitor(**settings).fit(x.training).update(x.run).alarm for x in records])
    for name, learn in PEERS.items():
        add(name, [Peer(learn, **DYNAMIC).fit(x.training).ratios(x.run) > 1 for x in records])
    add("always alarming", [np.ones_like(labels)])
    return table


def kernel_alone(data):
    table = Table(
        "What the kernel adds",
        """The percentage of rows on which the kernel's SPE is over its limit and T2 is not, and
        the reverse, at the settings of the tables above. The two servers that shift for good are
        left out.""",
        ["plant", "faulty: SPE alone", "faulty: T2 alone", "normal: SPE alone", "normal: T2 alone"],
    )
    training, runs = plants.tennessee_eastman(data)
    is_faulty = np.arange(len(runs[0])) >= TEP_FAULT_START
    servers = plants.servers(data)
    groups = {
        "servers": [servers[x][0] for x in servers if x not in ("smd-2-8", "smd-3-4")],
        "BATADAL": plants.batadal(data),
        "Tennessee Eastman": [Record(training, runs[x], is_faulty) for x in TEP_COUNTED_FAULTS],
    }
    for name, records in groups.items():
        monitor, flags = KernelMonitor(**DYNAMIC if name == "Tennessee Eastman" else {}), []
        for record in records:
            t2, spe, t2_limit, spe_limit, _ = monitor.fit(record.training).statistics(record.run)
            is_over = np.array([spe > spe_limit, t2 > t2_limit])
            flags.append(np.vstack([is_over & ~is_over[::-1], record.is_faulty]))
        *alone, labels = np.hstack(flags)
        table.add(
            name, *(f"{100 * x[rows].mean():.1f}" for rows in (labels, ~labels) for x in alone)
        )
    return table


TABLES = [
    quiet(table)
    for table in (
        servers,
        servers_one_by_one,
        batadal,
        historian,
        turbofan,
        tennessee_eastman,
        skab,
        kernel_alone,
    )
]
