"""What a phone says of itself."""

import re
from typing import Any

from edgeattn.bench.android.adb import Phone

_THERMAL_STATES = ("none", "light", "moderate", "severe", "critical", "emergency", "shutdown")


def _answer(phone: Phone, *command: str) -> str:
    """Empty from a phone that lacks the command."""
    status, output = phone.attempt(*command)
    return "" if status else output.strip()


def describe(phone: Phone) -> dict[str, Any]:
    """A row's fields, spelled as the app spells them."""

    def value(name: str) -> str:
        return _answer(phone, "getprop", f"ro.{name}")

    name = f"{value('product.manufacturer')} {value('product.model')}".strip()
    release = value("build.version.release")
    return {
        "device_name": name or phone.serial,
        "chip": value("soc.model") or value("product.board") or None,
        "os": f"Android {release}" if release else None,
    }


def read_heat(phone: Phone) -> dict[str, Any]:
    """The battery's temperature is the one that every phone gives, to the app as well."""
    state = re.search(r"Thermal Status: ([0-6])\b", _answer(phone, "dumpsys", "thermalservice"))
    tenths = re.search(r"^ *temperature: (-?\d+)", _answer(phone, "dumpsys", "battery"), re.M)
    return {
        "thermal": _THERMAL_STATES[int(state[1])] if state else None,
        "temperature_c": int(tenths[1]) / 10 if tenths else None,
    }
