"""The search index of entries, `index.db`. It is derived from the store and can be rebuilt at any time.

- `index`: what other packages call.
- `document`: what is indexed of one entry.
- `indexer`, `writer`: following the store's changes, and writing them to the file.
- `reader`, `scoring`, `vectors`: finding candidates, and scoring them.
- `pairing`: which new text is the edited form of which old one; it needs no index.
- `models`, `hub_cache`, `download`, `recipe`: finding and fetching the embedding model, and reading its files.
- `embedder`, `onnx_embedder`, `endpoint`: running it, here or on a server.

The file's tables have older names than the code: `facts` holds `IndexMeta`, a row of `shelves` is a `Partition`,
and a row of `cards` is an `IndexedEntry`.
"""
