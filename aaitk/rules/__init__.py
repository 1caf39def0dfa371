"""Articulation from phones, by the rules of phonetics: training targets for speech that has no EMA."""
