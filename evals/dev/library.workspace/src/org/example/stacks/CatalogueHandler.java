package org.example.stacks;

public final class CatalogueHandler implements Handler {
    @Override
    public String get(Database db) {
        return db.json("SELECT id, label FROM titles ORDER BY created_at DESC");
    }
}
