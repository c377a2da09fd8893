"""The public faces of views, splits and registries. They check nothing and compute nothing themselves."""
