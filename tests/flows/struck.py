"""The program, struck by a signal when it calls a function: struck.py FUNCTION SIGNAL ARGUMENTS…"""

import os
import pkgutil
import signal
import sys
import time

from ratioflow.main import main

if __name__ == "__main__":
    module, _, function = sys.argv.pop(1).rpartition(".")
    number = signal.Signals[sys.argv.pop(1)]
    real, struck = getattr(pkgutil.resolve_name(module), function), []

    def strike(*arguments, **keywords):
        if not struck:
            struck.append(True)
            os.kill(os.getpid(), number)
            time.sleep(0.5)
        return real(*arguments, **keywords)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # and so does one under nohup
    setattr(pkgutil.resolve_name(module), function, strike)
    main()
