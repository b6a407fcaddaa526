"""RAL as its paper's equations read, in stock PyTorch layers, with the weights of one of ours.

It works on padded batches, decodes all beams of a batch together, and scores every node.
"""

import torch
from torch import nn
from torch.nn import functional


class PlainRal(nn.Module):
    def __init__(self, ours):
        super().__init__()
        self.config = config = ours.config
        self._read_tree(ours)
        self.embedding = nn.Embedding(*ours.word_table.weight.shape, padding_idx=0)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(taps.shape[2], len(taps), taps.shape[1], padding=taps.shape[1] // 2)
            for taps in (ours.encoder.taps if ours.encoder else [])
        )
        features, size = ours.keys.in_features, config["embedding_size"]
        cell, attention = config["cell_size"], config["attention_size"]
        self.first_hidden, self.first_cell = nn.Linear(features, cell), nn.Linear(features, cell)
        self.from_encoder = nn.Linear(features, attention, bias=False)
        self.from_decoder = nn.Linear(cell, attention, bias=False)
        self.scorer = nn.Linear(attention, 1, bias=False)
        self.label_embedding = nn.Embedding(len(self.parents), size)
        self.lstm = nn.LSTMCell(features + size, cell)
        self.lstm.bias_hh.requires_grad_(False).zero_()
        self.output = nn.Linear(cell, len(self.parents))
        self.to_word_space = nn.Linear(cell, size, bias=False)
        self.load_state_dict(
            self.translate(dict(ours.named_parameters())) | {"lstm.bias_hh": self.lstm.bias_hh}
        )

    def _read_tree(self, ours):
        paths = [ours.task.scheme.path(label) for label in ours.labels]
        above = {path[:end] for path in paths for end in range(len(path))}
        paths = [(*path, "") if path in above else path for path in paths]
        nodes = sorted({*above, *paths}, key=lambda node: (len(node), node))
        number = {node: index for index, node in enumerate(nodes)}
        self.parents = torch.tensor([number[node[:-1]] if node else -2 for node in nodes])
        self.label_at = torch.full((len(nodes),), -1)
        self.label_at[[number[path] for path in paths]] = torch.arange(len(paths))
        self.paths = torch.full((len(paths), len(nodes[-1])), -1)
        for row, path in zip(self.paths, paths, strict=True):
            row[: len(path)] = torch.tensor([number[path[: end + 1]] for end in range(len(path))])

    def translate(self, ours):
        """Our weights or gradients, by the names and in the shapes of these layers."""
        cell = self.config["cell_size"]
        gates = ours["shared_gates.weight"]
        plain = {
            "embedding.weight": ours["word_table.weight"],
            "from_encoder.weight": ours["keys.weight"],
            "from_decoder.weight": ours["queries.weight"],
            "scorer.weight": ours["scorer"][None],
            "label_embedding.weight": ours["label_embeddings"],
            "lstm.weight_ih": torch.cat([gates[:, :-cell], ours["label_gates.weight"]], dim=1),
            "lstm.weight_hh": gates[:, -cell:],
            "lstm.bias_ih": ours["shared_gates.bias"],
            "output.weight": ours["node_weights"],
            "output.bias": ours["node_biases"],
            "to_word_space.weight": ours["to_word_space.weight"],
        }
        for part in ("weight", "bias"):
            halves = ours[f"first_state.{part}"].chunk(2)
            plain[f"first_hidden.{part}"], plain[f"first_cell.{part}"] = halves
        for layer in range(len(self.convolutions)):
            plain[f"convolutions.{layer}.weight"] = ours[f"encoder.taps.{layer}"].transpose(1, 2)
            plain[f"convolutions.{layer}.bias"] = ours["encoder.biases"][layer]
        return plain

    def encode(self, tokens):
        is_word = tokens != 0
        is_word[:, 0] = True
        memory = self.embedding(tokens).transpose(1, 2)
        for layer, convolution in enumerate(self.convolutions):
            gated = functional.glu(convolution(memory)[:, :, : tokens.shape[1]], dim=1)
            memory = (gated + memory if layer else gated) * is_word[:, None]
        memory = memory.transpose(1, 2).contiguous()
        mean = memory.sum(dim=1) / is_word.sum(dim=1, keepdim=True)
        state = self.first_hidden(mean).tanh(), self.first_cell(mean).tanh()  # equations 1, 2
        return memory, is_word, state

    def step(self, memory, is_word, state, fed, parents, mask=1):
        hidden, cell = state
        aligned = (self.from_decoder(hidden)[:, None] + self.from_encoder(memory)).tanh()  # 3
        attention = self.scorer(aligned)[..., 0].masked_fill(~is_word, -torch.inf).softmax(1)  # 4
        context = (attention[:, None] @ memory)[:, 0]  # 5
        inputs = torch.cat([context, self.label_embedding(fed)], dim=1)
        hidden, cell = self.lstm(inputs, (hidden * mask, cell))
        logits = self.output(hidden) + self.to_word_space(hidden) @ self.label_embedding.weight.T
        logits = logits.float().masked_fill(self.parents != parents[:, None], -1e30)
        return logits.log_softmax(dim=1), attention, (hidden, cell)

    def follow(self, tokens, targets, teacher_share=1.0):
        """Each target's log-probability, and the attention (documents, levels, text)."""
        memory, is_word, state = self.encode(tokens)
        mask = functional.dropout(
            torch.ones_like(state[0]), self.config["recurrent_dropout"], self.training
        )
        fed = parents = torch.zeros_like(targets)
        total, attentions = 0, []
        for level in self.paths[targets].T:
            choices, attention, state = self.step(memory, is_word, state, fed, parents, mask)
            fed = parents = level.clamp(min=0)
            total = total + choices.gather(1, parents[:, None])[:, 0] * (level >= 0)
            attentions.append(attention * (level >= 0)[:, None])
            if teacher_share < 1:
                fed = torch.where(torch.rand(len(fed)) < teacher_share, fed, choices.argmax(dim=1))
        return total, torch.stack(attentions, dim=1)

    def rank(self, tokens, top):
        count, nodes = len(tokens), len(self.parents)
        width = max(top, self.config["beam_width"])
        memory, is_word, state = self.encode(tokens)
        last, totals = torch.zeros(count, dtype=torch.int64), torch.zeros(count)
        coverage = torch.zeros(is_word.shape)
        for _ in range(self.paths.shape[1]):
            choices, attention, state = self.step(memory, is_word, state, last, last)
            is_finished = self.label_at[last] >= 0
            choices[is_finished] = -1e30
            choices[is_finished, last[is_finished]] = 0
            coverage = coverage + attention * ~is_finished[:, None]
            scores = candidates = totals[:, None] + choices
            if beta := self.config["coverage_penalty"]:  # 6, 7
                logs = coverage.clamp(max=1).log().masked_fill(~is_word, 0)
                scores = candidates + beta * logs.sum(dim=1, keepdim=True)
            scores = scores.view(count, -1)
            best = scores.topk(min(width, scores.shape[1])).indices
            beams = (best // nodes + torch.arange(count)[:, None] * (len(last) // count)).flatten()
            last, totals = (best % nodes).flatten(), candidates.view(count, -1).gather(1, best)
            totals, state, coverage = totals.flatten(), [s[beams] for s in state], coverage[beams]
            if len(memory) != len(beams):
                memory, is_word = memory[beams], is_word[beams]
        return self.label_at[last].view(count, -1)[:, :top], totals.view(count, -1)[:, :top].exp()
