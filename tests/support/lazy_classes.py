"""A pytest plugin, so that tests in this process get the classes that a host or a command gets."""

from kanna_ls import lazy_attrs

lazy_attrs.enable("kanna_ls")
