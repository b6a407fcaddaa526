"""`hpo compare`: several models, trained on the same documents and scored on the same others."""
