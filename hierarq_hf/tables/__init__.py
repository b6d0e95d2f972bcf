"""Reading and writing tables of questions: CSV, JSON, Parquet and Excel."""
