"""One process, two copies of the core: a C library linked to libtickline shares Python's clock."""

import asyncio
import contextlib
import ctypes
import subprocess
import threading
import time
from pathlib import Path

import pytest

import tickline

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
SECOND = 10**9


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    built, libraries = tmp_path_factory.mktemp("engine") / "libengine.so", ROOT / "target/release"
    flags = [f"-I{ROOT}/include", f"-L{libraries}", "-ltickline", f"-Wl,-rpath,{libraries}"]
    subprocess.run(["cc", "-shared", "-fPIC", HERE / "engine.c", "-o", built, *flags], check=True)
    library = ctypes.CDLL(str(built))
    for function in (library.engine_arm, library.engine_advance_to, library.engine_sleep_until):
        function.argtypes = [ctypes.c_int64]
    return library


@contextlib.contextmanager
def engine_on(clock, library, log):
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    get_pointer = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))
    report = ctypes.CFUNCTYPE(None, ctypes.c_int64)(lambda ns: log.append(("c", ns // SECOND)))
    capsule = clock.capsule()
    pointer = ctypes.c_void_p(get_pointer(capsule, b"tickline.clock"))
    assert library.engine_start(pointer, report) == 0
    del capsule
    yield library
    library.engine_stop()


@pytest.mark.parametrize("advancer", ["python", "c"])
def test_timers_of_both_languages_fire_in_one_order(library, advancer):
    clock, log = tickline.VirtualClock(0), []
    with engine_on(clock, library, log) as engine:
        for seconds in (2, 1, 2):
            assert engine.engine_arm(seconds * SECOND) == 0
            clock.call_later(seconds, lambda: log.append(("python", clock.now_ns() // SECOND)))
        if advancer == "c":
            assert engine.engine_advance_to(5 * SECOND) == 0
        else:
            clock.advance(5)
    assert log == [("c", 1), ("python", 1), ("c", 2), ("python", 2), ("c", 2), ("python", 2)]
    assert clock.now_ns() == 5 * SECOND


def test_an_installed_clock_skips_through_the_librarys_timers_and_sleeps(library):
    def sleep_in_c():
        log.append(("slept in c", library.engine_sleep_until(3 * SECOND), time.time()))

    async def main():
        await asyncio.sleep(2)
        log.append(("task", time.time()))
        await asyncio.to_thread(sleeper.join)

    log, sleeper = [], threading.Thread(target=sleep_in_c)
    with tickline.virtual(0) as clock, engine_on(clock, library, log) as engine:
        engine.engine_arm(SECOND)
        sleeper.start()
        asyncio.run(main())
    assert log == [("c", 1), ("task", 2), ("slept in c", 0, 3)]
