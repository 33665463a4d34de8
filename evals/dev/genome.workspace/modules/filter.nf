process FILTER_VARIANTS {
    label 'standard'

    input:
    tuple val(sample), path(vcf)

    output:
    tuple val(sample), path("kept.vcf")

    script:
    """
    bcftools view -i 'QUAL>=$params.min_variant_quality' $vcf > kept.vcf
    """
}
