"""Tell two races of flies apart by two traits, and classify a new fly."""

from dfdiscrim import datasets, discriminant

fit = discriminant("race ~ trait1 + trait2", datasets.load_flies())
print(fit.summary())

print("\nA new fly, with errors held to 5% in each race:")
print(fit.classify({"trait1": 6.12, "trait2": 5.05}, doubt=0.05))
