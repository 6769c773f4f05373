"""Converts between seconds since 1970 and calendar months since January 1970."""

from typing import Any

import numpy as np

DAY = 86_400.0
MEAN_MONTH = 2_629_746.0


def month_start(months: Any) -> Any:
    """The first second of each month. Years are counted from March, so a leap day comes last."""
    year = 1970 + np.floor((months - 2) / 12)
    leap_days = np.floor(year / 4) - np.floor(year / 100) + np.floor(year / 400)
    day = np.floor((153 * (months - 2 - 12 * (year - 1970)) + 2) / 5)
    return DAY * (365 * year + leap_days + day - 719_468)


def calendar_months(seconds: Any) -> Any:
    """The whole months, plus the fraction of the current one."""
    nearest = np.floor(seconds / MEAN_MONTH + 0.5)
    month = nearest - (seconds < month_start(nearest))
    return month + (seconds - month_start(month)) / (month_start(month + 1) - month_start(month))


def date_seconds(year: Any, month: Any, day: Any) -> Any:
    """The first second of each date, or NaN if it is no date from the years 1000 to 2999."""
    months = 12 * (year - 1970) + month - 1
    seconds = month_start(months) + DAY * (day - 1)
    exists = (month >= 1) & (month <= 12) & (day >= 1) & (seconds < month_start(months + 1))
    return np.where(exists & (year >= 1000) & (year < 3000), seconds, np.nan)
