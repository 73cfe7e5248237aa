"""Encoders of several families with a few thousand random weights, each with its own preprocessing."""

import torch

SIDE = 32
_SIZES = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
_SQUARE = {"height": SIDE, "width": SIDE}


def from_transformers(family):
    """The network and its processor."""
    import transformers as library

    torch.manual_seed(0)
    if family == "swin":  # no class token
        config = library.SwinConfig(image_size=SIDE, embed_dim=8, depths=[1], num_heads=[2], window_size=2)
        return library.SwinModel(config), library.ViTImageProcessor(size=_SQUARE, resample=2)
    if family == "siglip":  # no normalisation
        config = library.SiglipVisionConfig(image_size=SIDE, patch_size=8, **_SIZES)
        return library.SiglipVisionModel(config), library.SiglipImageProcessor(size=_SQUARE, do_normalize=False)
    if family == "dinov2":  # a central crop
        config = library.Dinov2Config(image_size=SIDE, patch_size=8, **_SIZES)
        return library.Dinov2Model(config), library.BitImageProcessor(size={"shortest_edge": 40}, crop_size=_SQUARE)
    if family == "mobilevit":  # blue, green, red
        config = library.MobileViTConfig(
            image_size=SIDE, hidden_sizes=[4] * 3, neck_hidden_sizes=[4] * 7, num_attention_heads=1, expand_ratio=1.0
        )
        processor = library.MobileViTImageProcessor(size={"shortest_edge": 40}, crop_size=_SQUARE)
        return _responsive(library.MobileViTModel(config)), processor
    assert family == "efficientnet"  # normalised twice
    blocks = {"kernel_sizes": [3], "strides": [1], "num_block_repeats": [1], "expand_ratios": [1]}
    widths = {"in_channels": [32], "out_channels": [16], "hidden_dim": 64, "width_coefficient": 0.05}
    config = library.EfficientNetConfig(image_size=SIDE, depth_coefficient=1.0, **blocks, **widths)
    return _responsive(library.EfficientNetModel(config)), library.EfficientNetImageProcessor(size=_SQUARE)


def _responsive(network):
    """As the library initialises a convolutional network, its output is next to zero for every image."""
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
        elif isinstance(layer, torch.nn.BatchNorm2d):
            layer.reset_parameters()
    return network


def save_transformers(family, folder):
    network, processor = from_transformers(family)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return network.eval(), processor


def save_timm(crop_mode, folder):
    import timm

    torch.manual_seed(0)
    shape = {"channels": (4, 4, 4, 8), "stem_width": 4, "zero_init_last": False}
    data = {"input_size": (3, SIDE, SIDE), "crop_mode": crop_mode, "crop_pct": 0.8}
    network = timm.create_model("test_resnet", num_classes=0, pretrained_cfg_overlay=data, **shape)
    timm.models.save_for_hf(network, folder, model_args=shape, safe_serialization=True)
    return network.eval()


def save_bert(words, folder):
    from transformers import BertConfig, BertModel, BertTokenizer

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocab.txt").write_text("\n".join(tokens))
    BertTokenizer.from_pretrained(folder).save_pretrained(folder)
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(tokens), max_position_embeddings=128, **_SIZES)).save_pretrained(folder)
