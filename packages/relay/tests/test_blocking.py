"""`BlockingEngine`: forks, threads and Ctrl-C."""

import asyncio
import gc
import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from relay_kit import ask, engine_for
from scripted_server import Reply

from reflect_relay import BlockingEngine, ConfigError, Engine, RelayError, TextDelta


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_blocking_engine_works_in_a_forked_worker_and_still_in_its_parent(serve):
    program = f"""
import os, signal
from reflect_relay import BlockingEngine, Engine, Gateway, Message, Request
gateway = Gateway("w", {serve(["before", "child", "parent"]).url!r})
with BlockingEngine(Engine(gateways=[gateway], max_retries=0)) as engine:
    request = Request("w/m", [Message.user("hi")])
    engine.generate(request)
    if os.fork():
        os.wait()
    signal.alarm(60)
    print(engine.generate(request).text, flush=True)
"""
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"child", b"parent"]


def test_leaving_a_blocking_stream_closes_its_socket(serve):
    server = serve([Reply("so far", fault="stall"), "whole"])
    with BlockingEngine(engine_for(server)) as engine:
        for event in engine.stream(ask()):
            assert event.text == "so far"
            break
        server.wait_until(lambda: server.open_connections == 0)
        assert engine.generate(ask()).text == "whole"
    with pytest.raises(ConfigError, match="closed"):
        engine.generate(ask())


def with_ctrl_c_at(moment, pause, function, argument):
    """Interrupts a call where Python looks for signals: entering a function or leaving C.

    pause: the seconds for which the engine's thread runs on first.
    """
    moments = itertools.count()

    def count(frame, event, argument):
        if event in ("call", "c_return") and next(moments) == moment:
            time.sleep(pause)
            raise KeyboardInterrupt

    gc.disable()  # A finalizer would swallow the interrupt.
    sys.setprofile(count)
    try:
        return function(argument)
    finally:
        sys.setprofile(None)
        gc.enable()


@pytest.mark.parametrize("pause", [0, 0.003])
def test_ctrl_c_at_any_moment_of_a_stream_closes_its_socket_and_spares_the_engine(serve, pause):
    server = serve(lambda request: Reply("word " * 20, fault="stall", delay=0.01))
    with BlockingEngine(engine_for(server)) as engine:
        for moment in itertools.count():
            events = engine.stream(ask())
            next(events)
            try:
                event = with_ctrl_c_at(moment, pause, next, events)
            except KeyboardInterrupt:
                events.close()
                server.wait_until(lambda: server.open_connections == 0)
            else:
                break
    assert (moment > 5, type(event)) == (True, TextDelta)


@pytest.mark.parametrize("pause", [0, 0.003])
def test_ctrl_c_at_any_moment_of_a_call_leaves_nothing_running(pause):
    running = set()

    async def work(moment):
        running.add(moment)
        try:
            return await asyncio.sleep(0.01, "done")
        finally:
            await asyncio.sleep(0)  # Closing a socket takes a turn of the loop too.
            running.remove(moment)

    with BlockingEngine() as engine:
        engine.run(work(None))
        for moment in itertools.count(1):  # At moment 0 the coroutine is still the caller's.
            call = work(moment)
            try:
                result = with_ctrl_c_at(moment, pause, engine.run, call)
            except KeyboardInterrupt:
                # A coroutine that still has its frame would be reported as never awaited.
                assert (running, call.cr_frame) == (set(), None)
            else:
                break
    assert (moment > 5, result) == (True, "done")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_second_ctrl_c_does_not_wait_for_the_cleanup():
    main, cleaned = threading.get_ident(), threading.Event()

    class SlowToClose(Engine):
        async def stream(self, request, **options):
            try:
                yield "first"
                await press_ctrl_c()
            finally:
                try:
                    await press_ctrl_c()
                finally:
                    cleaned.set()

    async def press_ctrl_c():
        await asyncio.sleep(0.05)
        signal.pthread_kill(main, signal.SIGINT)
        await asyncio.sleep(60)

    with BlockingEngine(SlowToClose()) as engine:
        with pytest.raises(KeyboardInterrupt):
            list(engine.stream(ask()))
        assert not cleaned.is_set()
    assert cleaned.is_set()


def test_closing_fails_the_calls_of_other_threads(serve):
    server = serve([Reply("so far", fault="stall")])
    engine = BlockingEngine(engine_for(server))
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(engine.run, asyncio.sleep(60)), pool.submit(engine.generate, ask())]
        server.wait_until(lambda: server.requests)
        engine.close()
    assert [isinstance(call.exception(), RelayError) for call in calls] == [True, True]


def test_closing_with_a_stream_left_open_logs_no_error(serve, caplog):
    server = serve(lambda request: Reply("so far", fault="stall"))
    with BlockingEngine(engine_for(server)) as engine:
        streams = [engine.stream(ask()) for _ in range(40)]  # asyncio closes them in any order
        assert [next(events).text for events in streams] == ["so far"] * 40
    assert caplog.text == ""
    with pytest.raises(ConfigError, match="closed"):
        next(streams[0])


def test_a_dropped_stream_may_be_collected_on_the_engines_thread(serve):
    async def drop():
        streams.clear()

    server = serve([Reply("so far", fault="stall")])
    engine = BlockingEngine(engine_for(server))
    streams = [engine.stream(ask())]
    next(streams[0])
    engine.run(drop())
    server.wait_until(lambda: server.open_connections == 0)
    engine.close()  # Not `with`: closing a stuck engine would outlast the test's timeout.
