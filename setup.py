import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
# Each library whose API we call is capped below its next major version. After a change here, run
# `make lock`.
REQUIRED = [
    "accelerate>=1.16,<2",
    "av>=19.2,<20",
    "chardet>=7.8,<8",
    "datasets>=5.2,<6",
    "filelock>=3.12,<5",
    "httpx2>=2.12,!=2.19.0,<3",  # That one crashes if HF_HUB_ETAG_TIMEOUT is very long.
    "huggingface_hub>=2.4,<3",
    "jinja2>=3.1,<4",
    "langcodes>=3.5,<4",
    "matplotlib>=3.9,<4",
    "num2words>=0.5.13,<1",  # The default VLM's processor needs it.
    "numpy>=2.0,<3",
    "onnxruntime>=1.32,<2",
    "openai>=3,<4",
    "peft>=0.22,<1",
    "pillow>=10.1,<14",
    "psutil>=5.9,<8",
    "pyarrow>=24,<28",
    "pysubs2>=1.8,<2",
    "rapidocr>=3.10,<4",
    "safetensors>=0.8,<1",
    "silero-vad>=6.3,<7",
    "snowballstemmer>=3.0,<4",
    "textblob>=0.19,<1",
    "torch>=2.11,<3",
    "torchvision>=0.26,<1",
    "tqdm>=4.66,<5",
    "transformers>=5.27,<6",
]
WEB = ["pydantic>=2.7,<3", "starlette>=1.0,<2", "uvicorn>=0.30,<1"]
DEMO = ["scikit-image>=0.22,<1"]
EXTRAS = {
    "app": [*WEB, *DEMO],
    "serve": WEB,
    "demo": DEMO,
    "quantization": ["bitsandbytes>=0.51,<1"],
    "mcp": ["mcp>=2.4,<3"],
    "tables": ["openpyxl>=3.1,<4"],
    "captions": ["pycocoevalcap>=1.2,<2"],
    "dev": [
        "hypothesis>=6.100,<7",
        "mypy>=2.5,<3",
        "playwright>=1.50,<2",
        "pytest>=8,<10",
        "pytest-timeout>=2.4,<3",
        "pytest-xdist>=3.6,<4",
        "ruff>=0.17,<1",
        "tensorboardX>=2.6,<3",
        "trl>=1.21,<2",
    ],
}

setup(
    name="hierarq_hf",
    version=re.findall(r'__version__ = "(.+)"', (HERE / "hierarq_hf/__init__.py").read_text())[0],
    description="Ask questions about video of any length: HierarQ for Hugging Face Transformers.",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    packages=find_packages(include=["hierarq_hf*"]),
    py_modules=["hierarq_cli", "hierarq_lmms_eval"],
    package_data={
        "hierarq_hf": ["py.typed"],
        "hierarq_hf.data": ["*.toml"],
        "hierarq_hf.app": ["static/*"],
    },
    python_requires=">=3.14",
    install_requires=REQUIRED,
    extras_require={**EXTRAS, "all": sorted({x for names in EXTRAS.values() for x in names})},
    entry_points={
        "console_scripts": ["hierarq = hierarq_cli:run"],
        "lmms_eval.models": ["hierarq = hierarq_lmms_eval:manifest"],
    },
)
