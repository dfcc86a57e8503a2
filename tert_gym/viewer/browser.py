"""A viser server that only its own page can drive, and whose page can reach nothing else."""

import io
import ipaddress
import socket
from collections.abc import Callable
from contextlib import redirect_stdout
from http import HTTPStatus
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import viser
import websockets.asyncio.server
from websockets.asyncio.server import ServerConnection
from websockets.datastructures import Headers
from websockets.http11 import Request, Response

from tert_gym.checks import check_integer

_POLICY = (
    "default-src 'self' data: blob:; script-src 'unsafe-inline' 'unsafe-eval' data: blob:; "
    "style-src 'unsafe-inline' data: blob:; frame-ancestors 'none'; form-action 'none'"
)
# The driving keys would also fly viser's camera. And a picker that kept the focus would swallow them.
_SCRIPT = b"""<script>
document.documentElement.addEventListener("keydown", e => /^(Key[WASDQE]|Arrow)/.test(e.code) && e.stopPropagation());
const blur = () => document.activeElement.blur();
addEventListener("click", e => e.target.closest("[role=option], [type=checkbox], button")
  && [0, 50].map(wait => setTimeout(blur, wait)), true);
</script></head>"""


class PrivateServer(viser.ViserServer):
    """viser's own takes a connection from any page, moves to another port in silence, and can open a public tunnel."""

    def __init__(self, host: str, port: int, label: str) -> None:
        check_integer("port", port, 0, 65535)
        try:
            listener = socket.create_server((host, port))
        except OSError as error:
            reason = (error.strerror or str(error)).partition(" (")[0]
            raise OSError(f"cannot listen on {host}:{port}: {reason}; choose another with --port or --host") from None
        page = (Path(viser.__file__).parent / "client/build/index.html").read_bytes().replace(b"</head>", _SCRIPT, 1)
        serve, is_guarded = websockets.asyncio.server.serve, []

        # viser has no hook for a request, so its one call of `serve` is given ours.
        def guarded_serve(handler: Callable[..., Any], host: str, port: int, **options: Any) -> Any:
            is_guarded.append(True)
            options["process_request"] = lambda connection, request: _screen(connection, request, host, page)
            return serve(handler, sock=listener, **options)

        with patch.object(websockets.asyncio.server, "serve", guarded_serve), redirect_stdout(io.StringIO()):
            super().__init__(host, port, label, verbose=False)
        if not is_guarded:
            self.stop()
            raise RuntimeError(f'viser {viser.__version__} cannot be guarded; run: pip install "viser<1.2"')

    def request_share_url(self, verbose: bool = True) -> None:
        return None

    def stop(self) -> None:
        with redirect_stdout(io.StringIO()):
            super().stop()


def _screen(connection: ServerConnection, request: Request, own_host: str, page: bytes) -> Response | None:
    """None lets a WebSocket through. An SSH tunnel changes the port, so the origin is compared with the request."""
    hosts, origins = request.headers.get_all("Host"), request.headers.get_all("Origin")
    if len(hosts) != 1 or not _is_ours(hosts[0], own_host):
        return connection.respond(HTTPStatus.FORBIDDEN, "Open this page by localhost or by an IP address.\n")
    if request.path != "/":  # a query could point the page at another server
        return connection.respond(HTTPStatus.NOT_FOUND, "The only page here is /\n")
    if request.headers.get_all("Upgrade"):
        is_own_page = origins == [f"http://{hosts[0]}"]
        return (
            None if is_own_page else connection.respond(HTTPStatus.FORBIDDEN, "Only this server's page may drive it.\n")
        )
    headers = {"Content-Type": "text/html; charset=utf-8", "Content-Length": str(len(page))}
    return Response(HTTPStatus.OK, "OK", Headers(headers | {"Content-Security-Policy": _POLICY}), page)


def _is_ours(host_header: str, own_host: str) -> bool:
    """Anyone can point a name of their own at this machine, and their page would then have our origin."""
    try:
        name = urlsplit(f"//{host_header}").hostname or ""
        return name in ("localhost", own_host.lower()) or bool(ipaddress.ip_address(name))
    except ValueError:
        return False
