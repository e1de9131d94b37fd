"""Recording what each operation does, telling the person what an agent did, and taking either back."""
