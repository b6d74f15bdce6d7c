"""Summaries in every format, and plots. Nothing here knows what a fit is.

A summary passes through these modules in turn:

- `document`: the sections that a result puts in its summary, and how the screen shortens them.
- `layout`: those sections as blocks, with rounded cells and a reader's headings.
- `text`, `html`, `latex`, `markdown`, `word` and `spreadsheets`: the writers, which set blocks in
  a format. `widths` fits their tables and equations to the line.

`summary` has the public `Summary`, which drives them.

`score_plots` and `rate_plots` draw what a result has computed. They share `plot_style` and
`point_labels`.
"""
