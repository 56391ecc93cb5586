"""Runs a command: parses its flags, keeps TensorFlow quiet, and words its failures."""

import atexit
import errno
import gc
import io
import logging
import os
import sys
from collections.abc import Callable, Sequence

from absl import flags

from tfmtmd import collector
from tfmtmd.errors import UserError
from tfmtmd.io import console, startup

_USER_ERROR, _USAGE_ERROR, _INTERRUPTED, _CLOSED_PIPE = 1, 2, 130, 141


def run(
    description: str | None,
    define_flags: Callable[[flags.FlagValues], None],
    action: Callable[[flags.FlagValues], None],
    args: Sequence[str] | None,
) -> int:
    """Returns the exit status of `action`.

    Each command has flags of its own rather than absl's global ones, so that commands can share
    names and be imported side by side.

    Args:
        description: The head of the help text.
        define_flags: Adds the command's flags.
        action: Does the work.
        args: The command line without the program's name; by default this process's.
    """
    values = flags.FlagValues()
    define_flags(values)
    if args is None:
        args = sys.argv[1:]
        atexit.register(gc.freeze)  # Spares the exit a walk through all that was imported.
    if {"-h", "--help", "--helpfull", "--helpshort"} & set(args):
        return _attempt(lambda: print(_help(description, values)))
    try:
        parse(values, args, hint=" (--help lists the flags)")
    except UserError as error:
        return _fail(str(error), _USAGE_ERROR)
    return _attempt(lambda: action(values))


def parse(values: flags.FlagValues, args: Sequence[str], hint: str = "") -> None:
    """Sets the flags that `args` and their flagfiles give. `hint` follows what absl objects to."""
    try:
        if stray := values(["tfmtmd", *_expand_flagfiles(values, args)])[1:]:
            raise flags.Error(f"{stray[0]!r} is not a flag. Write each as --name=value.")
    except flags.Error as error:
        raise UserError(str(error).removeprefix("ERROR:: ") + hint) from None
    except UnicodeDecodeError:
        raise UserError("A --flagfile is not valid UTF-8. Save it as that.") from None


def _attempt(work: Callable[[], None]) -> int:
    """Does the work, and turns each failure that is not a bug into a message and a status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with console.logging_to(sys.stderr):
            work()
            sys.stdout.flush()
    except UserError as error:
        return _fail(str(error), _USER_ERROR)
    except BrokenPipeError:
        # Python flushes stdout once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _CLOSED_PIPE
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        cure = " Make room, and run the command again." if error.errno == errno.ENOSPC else ""
        return _fail(f"{where}{error.strerror or error}.{cure}", _USER_ERROR)
    except MemoryError:
        return _fail("Out of memory. Give shorter texts, or less data at once.", _USER_ERROR)
    except ModuleNotFoundError as error:
        return _fail(
            f"This needs the package {error.name}, which is not installed. The small install only "
            "tags. Add that package, or all by `pip install .` in a clone.",
            _USER_ERROR,
        )
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    return 0


def require(values: flags.FlagValues, *names: str) -> None:
    for name in names:
        if not values[name].value:
            raise UserError(f"--{name} is missing. {values[name].help}")


def define_precision(values: flags.FlagValues) -> None:
    """Defines the flag of the commands that tag."""
    text = (
        "What the encoder multiplies in. auto is float32, or for a transformer bfloat16 where the "
        "processor has it. int8 makes a BiLSTM faster, and moves its probabilities a little."
    )
    flags.DEFINE_enum("precision", "auto", ["auto", "float32", "int8"], text, values)


def start_tensorflow() -> None:
    """Imports TensorFlow without its start-up messages, unless TF_CPP_MIN_LOG_LEVEL wants them."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    startup.prefer_onednn()
    if "tensorflow" in sys.modules or os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "3":
        return
    with startup.stderr_held():
        with collector.paused():
            import tensorflow as tf

        tf.get_logger().setLevel(logging.ERROR)
        logging.getLogger("absl").setLevel(logging.ERROR)
        tf.config.list_physical_devices()


def _expand_flagfiles(values: flags.FlagValues, args: Sequence[str]) -> list[str]:
    """Reads flagfiles as absl does, but without the byte order mark of a Windows editor."""
    lines = values.read_flags_from_files(args)
    marked_comments = ("\ufeff#", "\ufeff//")
    kept = (line for line in lines if line != "\ufeff" and not line.startswith(marked_comments))
    return [line.removeprefix("\ufeff") for line in kept]


def _help(description: str | None, values: flags.FlagValues) -> str:
    entries = [f"{description}\n--flagfile\n    A file with one flag a line. It may name others."]
    for flag in (values[name] for name in values):
        text = flag.help.split(";\n    repeat this option")[0]
        default = "" if flag.default in (None, False, []) else f" [{flag.default}]"
        entries.append(f"--{flag.name}{default}\n{flags.text_wrap(text, 100, '    ', '    ')}")
    return "\n".join(entries)


def _fail(message: str, status: int) -> int:
    print(f"Error: {message}", file=sys.stderr)
    return status
