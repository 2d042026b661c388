"""The entry of the component that `mortise plugin dev` runs, which imports the project anew in each call."""

from ._sandbox import loading

loading.is_for_dev = True

from ._component import *
