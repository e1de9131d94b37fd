"""The views, which `site` routes to. They write only through `dispatch.invoke`, and run no SQL."""
