import queue
import signal
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from fedvol.commands._help import HeadedCommand, option_under
from fedvol.commands._options import FILE, coordinator_state
from fedvol_io.memory import share_one_heap
from fedvol_server import events
from fedvol_server.monitoring import logs
from fedvol_server.monitoring.metrics import Metrics
from fedvol_server.study.cluster import dask_executor
from fedvol_server.transport import open_files
from fedvol_server.transport.addresses import reach_warning
from fedvol_server.transport.server import Server
from fedvol_server.transport.tls import PublicTls

_tls = option_under("A public certificate")
_service = option_under("Running as a service")


@click.command("serve", cls=HeadedCommand)
@coordinator_state
@click.option(
    "--listen",
    default="127.0.0.1:7433",
    show_default=True,
    metavar="HOST:PORT",
    help="Where to listen. 0.0.0.0:PORT is every interface.",
)
@click.option(
    "--address", metavar="HOST:PORT", help="Where providers reach it, if not where it listens."
)
@_tls("--tls-cert", type=FILE, help="Your own certificate for --address, with its chain (PEM).")
@_tls("--tls-key", type=FILE, help="The key of --tls-cert (PEM).")
@_tls("--behind-proxy", is_flag=True, help="A proxy at --address shows its own certificate.")
@_tls("--tls-ca", type=FILE, help="The CA of your or the proxy's certificate, if it is not public.")
@_service("--metrics", metavar="HOST:PORT", help="Serve /metrics and /healthz here, over HTTP.")
@_service("--dask", metavar="ADDRESS", help="Value on the cluster of this Dask scheduler.")
@_service(
    "--log-format",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="The form of the log, on standard error.",
)
@_service(
    "--log-level",
    type=click.Choice(["debug", "info", "warning"]),
    default="info",
    show_default=True,
    help="At debug, every call is logged.",
)
def command(
    state: Path,
    listen: str,
    address: str | None,
    tls_cert: Path | None,
    tls_key: Path | None,
    behind_proxy: bool,
    tls_ca: Path | None,
    metrics: str | None,
    dask: str | None,
    log_format: str,
    log_level: str,
) -> None:
    """Run a coordinator.

    The first start makes a certificate authority and a store in the state folder. Ctrl-C or
    SIGTERM lets calls in progress finish, and the next start carries on with every study.
    """
    public = _public_tls(address, tls_cert, tls_key, tls_ca, behind_proxy)
    logs.configure(log_format == "json", log_level)
    signals: queue.SimpleQueue[int] = queue.SimpleQueue()  # an Event could deadlock in a handler
    stops = (signal.SIGINT, signal.SIGTERM)

    def on_signal(number: int, frame: object) -> None:
        for either in stops:
            signal.signal(either, signal.SIG_DFL)  # a second one ends the process at once
        signals.put(number)

    for number in stops:
        signal.signal(number, on_signal)

    open_files.raise_limit()
    share_one_heap()
    with ExitStack() as stack:
        executor, meter = None, None
        if dask is not None:
            executor = stack.enter_context(dask_executor(dask))
        if metrics is not None:
            meter = Metrics()
        observe = meter.observe if meter else None
        server = stack.enter_context(
            Server(state, listen, address, executor=executor, public=public, observe=observe)
        )
        if meter and metrics is not None:
            place = stack.enter_context(meter.publish(metrics, server))
            events.info("metrics-published", metrics=place)
        events.info("server-listening", listening=server.listening, address=server.address)
        if warning := reach_warning(server.listening, server.address, behind_proxy):
            events.warning("server-out-of-reach", advice=warning)
        while True:
            server.tend()
            with suppress(queue.Empty):
                signals.get(timeout=1)
                break
        events.info("server-stopping")
    events.info("server-stopped")


def _public_tls(
    address: str | None, cert: Path | None, key: Path | None, ca: Path | None, behind_proxy: bool
) -> PublicTls | None:
    if bool(cert) != bool(key):
        raise click.UsageError("--tls-cert and --tls-key go together.")
    if cert and behind_proxy:
        raise click.UsageError("With --behind-proxy the proxy holds the certificate, not fedvol.")
    if not (cert or behind_proxy):
        if ca:
            raise click.UsageError("--tls-ca needs --tls-cert or --behind-proxy.")
        return None
    if address is None:
        raise click.UsageError(
            "Pass --address HOST:PORT, with the host that the certificate names."
        )
    return PublicTls(cert, key, ca)
