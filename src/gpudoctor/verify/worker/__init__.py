"""The child process that runs trials.

It also runs under the inspected interpreter, where gpudoctor is not installed. So this package suits
Python 3.8 and imports itself relatively, and only `link` needs more than the standard library.
"""
