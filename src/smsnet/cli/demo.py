from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from smsnet.cli.common import DetectorOption, ModelOption, SkeletonOption, say


def command(
    model: ModelOption = "small",
    detector: DetectorOption = None,
    skeleton: SkeletonOption = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="Write the page to this folder, for any web host, and stop.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="The port to listen on; by default 8765, or any free one.")
    ] = None,
    open_browser: Annotated[bool, typer.Option("--open/--no-open", help="Open the page in your browser.")] = True,
) -> None:
    """Find joints in your browser: on the camera, a photo or a clip."""
    import threading
    import webbrowser

    from smsnet.demo.server import open_server
    from smsnet.demo.site import build_site, write_site
    from smsnet.formats.claims import check_writable

    if out is not None:
        check_writable(out)
    site = build_site(model, detector, skeleton, report=say)
    if out is not None:
        write_site(site, out)
        say(f"Wrote the demo to {out}. Copy that folder to any web host; the camera needs https.")
        return
    with open_server(site, port) as server, suppress(KeyboardInterrupt):
        print(server.url, flush=True)
        say("The demo is running at that address. Press Ctrl+C to stop.")
        if open_browser:
            # Some browsers' launchers do not return until the window closes.
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
