import time as clock_module
from asyncio import *
from time import sleep, time

try:
    from time import monotonic
except ImportError:
    from fallback import monotonic


def work(row, time=None):
    sleep(1)  # REAL
    monotonic()  # REAL
    wait_for(row, 1)  # REAL
    clock_module.gmtime()  # REAL
    clock_module.gmtime(row.time), clock_module.strftime("%Y", time)
    clock_module.strftime("%Y")  # REAL
    return dict(sleep=time, monotonic=1)


stamp = time()  # REAL
pause = sleep  # REAL
pause = sleep  # tickline: allow
