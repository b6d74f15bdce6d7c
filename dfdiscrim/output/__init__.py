"""Summaries as text and documents, and plots.

A summary is a list of sections (`cells`). `extent` cuts them for the screen or leaves them whole,
`layout` turns them into blocks of rounded and labelled cells, and each of `writers` sets those
blocks in one format.
"""
