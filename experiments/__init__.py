"""The paper's experiments, each one call of `dface.evaluate`, and the page that reports them."""
