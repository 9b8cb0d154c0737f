"""The browser view: one server and one page. It only reads what the pipeline has made."""
